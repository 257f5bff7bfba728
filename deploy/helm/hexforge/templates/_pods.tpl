{{/* The Service's name, and the start of every other. */}}
{{- define "hexforge.name" -}}
{{ ternary .Release.Name (printf "%s-hexforge" .Release.Name) (contains "hexforge" .Release.Name) | trunc 35 | trimSuffix "-" }}
{{- end }}

{{/* Takes a list: the root, and a component. */}}
{{- define "hexforge.labels" -}}
app.kubernetes.io/name: hexforge
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* What every pod's spec has. Takes `root`, the component's `values`, and perhaps a further `group`. */}}
{{- define "hexforge.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
# A minute to stop, after any time to drain.
terminationGracePeriodSeconds: {{ add 60 (.values.drainSeconds | default 0) }}
imagePullSecrets:
  {{- range .root.Values.images.pullSecrets }}
  - name: {{ quote . }}
  {{- else }} []
  {{- end }}
nodeSelector: {{ merge (dict "kubernetes.io/arch" "amd64") (.values.nodeSelector | default dict) | toJson }}
tolerations: {{ .values.tolerations | default list | toJson }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
  {{- with .group }}
  supplementalGroups: [{{ int . }}]
  {{- end }}
{{- end }}

{{- define "hexforge.unprivileged" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the scheme. A pod that has lost its server or database is not ready, but is not restarted. */}}
{{- define "hexforge.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ . }}}
  periodSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ . }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ . }}}
  timeoutSeconds: 5
{{- end }}

{{/*
The pod of a worker or farm. Takes `root`, `component`, its `values`, and `args`, which start with the program.
With `usb` it reaches the node's phones; otherwise it may build the sandbox.
*/}}
{{- define "hexforge.leaseHolder" -}}
{{- $secrets := .root.Values.secrets -}}
metadata:
  labels:
    {{- include "hexforge.labels" (list .root .component) | nindent 4 }}
    hexforge/holds-leases: "true"
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "50581"}
spec:
  {{- include "hexforge.pod" (dict "root" .root "values" .values "group" .values.group) | nindent 2 }}
  {{- if not .usb }}
  # Kubernetes unmasks /proc only in a pod with its own user namespace.
  hostUsers: false
  {{- end }}
  containers:
    - name: {{ first .args }}
      image: {{ quote .root.Values.images.worker }}
      args:
        {{- $shared := list "--name=$(NAME)" "--work=/work/steps" "--metrics-host=0.0.0.0" "--metrics-port=50581" "--log-format=json" }}
        {{- $shared = append $shared (print "--drain-time=" (int .values.drainSeconds)) }}
        {{- concat .args $shared .values.extraArgs | toYaml | nindent 8 }}
      env:
        - name: NAME
          valueFrom: {fieldRef: {fieldPath: {{ if .usb }}spec.nodeName{{ else }}metadata.name{{ end }}}}
        - {name: HOME, value: /work}
        - {name: HEXFORGE_SERVER, value: "{{ include "hexforge.name" .root }}:50551"}
        - {name: HEXFORGE_TOKEN_FILE, value: /etc/hexforge/tokens/worker}
        {{- if $secrets.tls }}
        - {name: HEXFORGE_CA_FILE, value: /etc/hexforge/tls/ca.crt}
        {{- end }}
        {{- if $secrets.workerTls }}
        - {name: HEXFORGE_CERT_FILE, value: /etc/hexforge/worker-tls/tls.crt}
        - {name: HEXFORGE_KEY_FILE, value: /etc/hexforge/worker-tls/tls.key}
        {{- end }}
        {{- if .usb }}
        - {name: ADB_VENDOR_KEYS, value: /etc/hexforge/adb/adbkey}
        {{- end }}
      ports:
        - {name: http, containerPort: 50581}
      {{- include "hexforge.probes" "HTTP" | nindent 6 }}
      resources: {{ toJson .values.resources }}
      securityContext:
        {{- if .usb }}
        # Nothing less lets a container open devices that are plugged in after it starts.
        privileged: true
        readOnlyRootFilesystem: true
        {{- else }}
        {{- include "hexforge.unprivileged" . | nindent 8 }}
        # The sandbox makes namespaces and mounts a new /proc. It then applies its own seccomp filter to the step.
        procMount: Unmasked
        seccompProfile: {type: Unconfined}
        appArmorProfile: {type: Unconfined}
        {{- end }}
      volumeMounts:
        - {name: work, mountPath: /work}
        - {name: tmp, mountPath: /tmp}
        - {name: tokens, mountPath: /etc/hexforge/tokens, readOnly: true}
        {{- if $secrets.tls }}
        - {name: tls, mountPath: /etc/hexforge/tls, readOnly: true}
        {{- end }}
        {{- if $secrets.workerTls }}
        - {name: worker-tls, mountPath: /etc/hexforge/worker-tls, readOnly: true}
        {{- end }}
        {{- if .usb }}
        - {name: adb, mountPath: /etc/hexforge/adb, readOnly: true}
        - {name: kits, mountPath: /kits, readOnly: true}
        - {name: usb, mountPath: /dev/bus/usb}
        {{- end }}
  volumes:
    - {name: work, emptyDir: {sizeLimit: {{ .values.scratch }}}}
    - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
    - name: tokens
      secret: {secretName: {{ quote $secrets.tokens }}, items: [{key: worker, path: worker}]}
    {{- with $secrets.tls }}
    - name: tls
      secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
    {{- end }}
    {{- with $secrets.workerTls }}
    - name: worker-tls
      secret: {secretName: {{ quote . }}}
    {{- end }}
    {{- if .usb }}
    - name: adb
      secret: {secretName: {{ quote .values.adbKeySecret }}}
    - {name: kits, hostPath: {path: {{ quote .values.kits }}, type: Directory}}
    - {name: usb, hostPath: {path: /dev/bus/usb, type: Directory}}
    {{- end }}
{{- end }}
