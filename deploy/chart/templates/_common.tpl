{{/* The labels of every object, but for its name and component. */}}
{{- define "belay.labels" -}}
app.kubernetes.io/part-of: belay
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | quote }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* A reference to an image. Takes repository, tag and digest. */}}
{{- define "belay.image" -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}
{{- end }}

{{/* A duration such as 1h30m, in milliseconds. */}}
{{- define "belay.milliseconds" -}}
{{- $start := toDate "2006" "2000" -}}
{{ ((mustDateModify . $start).Sub $start).Milliseconds }}
{{- end }}

{{/* What the spec of every Pod has. Takes the root, and the values of an app or of NATS. */}}
{{- define "belay.pod" -}}
{{- $ := first . }}{{ $pod := last . -}}
{{- /* Kubernetes would add variables named BELAY_* for Belay's Services. */ -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  {{- range $key, $value := $.Values.podSecurityContext }}
  {{- if not (kindIs "invalid" $value) }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $pod $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Without this annotation, the cluster autoscaler keeps a node for the sake of an emptyDir. Takes the volume's name. */}}
{{- define "belay.disposable" -}}
cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: {{ . }}
{{- end }}

{{- define "belay.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}
