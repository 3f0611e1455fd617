{{- if .Values.disruptionBudgets.enabled }}
{{- range $app := include "belay.deployments" . | fromYamlArray }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "belay.metadata" (list $ $app.name) | nindent 2 }}
  namespace: {{ quote $.Release.Namespace }}
spec:
  # Unlike minAvailable, this lets a node with the only replica be drained.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "belay.selector" $app.name | nindent 6 }}
{{- end }}
{{- end }}
