{{- if and (eq .Values.nats.mode "bundled") .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "belay.nats.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "belay.nats.selector" . | nindent 6 }}
  # It calls nobody, and its monitoring port, which has no password, is for the kubelet alone.
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 4222, protocol: TCP }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: belay }
        {{- with .Values.networkPolicy.natsFrom }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
