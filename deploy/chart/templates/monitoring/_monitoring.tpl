{{/* Takes the root, a name, and the labels by which Prometheus or Grafana finds the object. Those win over ours. */}}
{{- define "belay.monitoring.metadata" -}}
{{- $ := index . 0 }}
{{- $ours := set (include "belay.labels" $ | fromYaml) "app.kubernetes.io/name" "belay" -}}
name: {{ index . 1 }}
namespace: {{ quote $.Release.Namespace }}
labels:
  {{- mustMergeOverwrite $ours (index . 2 | default dict) | toYaml | nindent 2 }}
{{- end }}
