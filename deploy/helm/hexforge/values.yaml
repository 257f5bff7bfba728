# Built from deploy/containers/Containerfile. Farms use the worker's image.
images:
  server: hexforge-server:0.1.0
  worker: hexforge-worker:0.1.0
  pullSecrets: []

# Required: postgres://USER@HOST/NAME, without the password, and s3://BUCKET/PREFIX.
database: ""
blobs: ""

# The names of Secrets that you create in the release's namespace.
secrets:
  # Keys: admin, worker.
  tokens: hexforge-tokens
  # Each key becomes a variable of the servers: PGPASSWORD, AWS_ACCESS_KEY_ID and so on.
  stores: hexforge-stores
  # Keys: tls.crt, tls.key, ca.crt. The certificate must name the Service. Empty for no TLS, as under a service mesh.
  tls: hexforge-tls
  # The same keys, for workers and farms. Naming one turns on mutual TLS.
  workerTls: ""

server:
  replicas: 2
  serviceType: ClusterIP
  # Names by which browsers reach it, besides the Service's.
  hostNames: []
  blobBudget: 500G
  # Holds a copy of each model that is being submitted.
  scratch: 100Gi
  extraArgs: []
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

# One Deployment for each. An entry overrides any key of `worker`.
pools:
  - name: general

worker:
  # As the first column of `hexforge socs` has them. Empty for all.
  socs: []
  slots: 2
  # With autoscaling, `replicas` is the least.
  replicas: 1
  maxReplicas: 10
  # How long running steps may go on in a pod that is being removed. Those that need longer start again elsewhere.
  drainSeconds: 300
  scratch: 100Gi
  nodeSelector: {}
  tolerations: []
  extraArgs: []
  # The slots share 7/8 of the memory limit.
  resources:
    requests: {cpu: "2", memory: 16Gi}
    limits: {memory: 16Gi}

autoscaling:
  # The URL of a Prometheus that scrapes the servers. Giving one turns autoscaling on, which needs KEDA.
  prometheus: ""
  # Picks this release's series. By default, namespace="THE RELEASE'S".
  selector: ""
  # Demand must stay low for this long before a pod is removed.
  scaleDownSeconds: 900

# Farms that offer Qualcomm's emulator.
emulator:
  replicas: 1
  stepMemory: 6G
  drainSeconds: 300
  scratch: 50Gi
  nodeSelector: {}
  tolerations: []
  extraArgs: []
  resources:
    requests: {cpu: "1", memory: 8Gi}
    limits: {memory: 8Gi}

# A farm on each node that has phones on USB.
usbFarm:
  enabled: false
  nodeSelector:
    hexforge/usb-host: "true"
  tolerations: []
  # The folder of kits on those nodes.
  kits: /srv/hexforge/kits
  # The group that may write to the phones' device files there. 46 is Debian's plugdev.
  group: 46
  # A Secret with the key `adbkey`, which the phones have authorised.
  adbKeySecret: hexforge-adb-key
  drainSeconds: 300
  scratch: 50Gi
  extraArgs: []
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

networkPolicy:
  enabled: true
  # The peers that may reach the servers, besides workers and farms. By default, every pod of the cluster.
  clients:
    - namespaceSelector: {}
  # The peers that may read metrics.
  monitoring:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules that reach PostgreSQL and S3. If there are none, servers may connect anywhere.
  serverEgress: []
