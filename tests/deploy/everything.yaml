# Values that turn on every part of the chart.
images: {pullSecrets: [registry]}
secrets: {workerTls: hexforge-worker-tls}
server: {hostNames: [hexforge.example.com], extraArgs: [--max-attempts=5]}
pools:
  - name: general
  - name: phones
    socs: [SM8650, SM8750]
    slots: 4
    drainSeconds: 3600
    replicas: 0
    resources: {limits: {memory: 64Gi}}
    tolerations: [{key: large, operator: Exists}]
autoscaling: {prometheus: "http://prometheus.monitoring:9090"}
usbFarm: {enabled: true}
networkPolicy:
  serverEgress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: stores}}}]
