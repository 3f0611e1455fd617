{{- if and (eq .Values.nats.mode "bundled") (not .Values.nats.bundled.existingSecret) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "belay.nats.metadata" . | nindent 2 }}
type: Opaque
data:
  password: {{ include "belay.nats.password" . | b64enc | quote }}
{{- end }}
