{{- if .Values.networkPolicy.enabled }}
{{- range $app := include "belay.deployments" . | fromYamlArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "belay.metadata" (list $ $app.name) | nindent 2 }}
  namespace: {{ quote $.Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      {{- include "belay.selector" $app.name | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if or $.Values.networkPolicy.metricsFrom $app.webhook }}
  ingress:
    {{- with $.Values.networkPolicy.metricsFrom }}
    - ports: [{ port: 8080, protocol: TCP }]
      from: {{ toJson . }}
    {{- end }}
    {{- if $app.webhook }}
    - ports: [{ port: {{ $.Values.webhook.port }}, protocol: TCP }]
      {{- with $.Values.networkPolicy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- end }}
  egress:
    {{- with $app.values.egress }}
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- if eq $.Values.nats.mode "bundled" }}
    - ports: [{ port: 4222, protocol: TCP }]
      to:
        - podSelector:
            matchLabels:
              {{- include "belay.nats.selector" $ | nindent 14 }}
    {{- end }}
    {{- if and (has "deployer" $app.runs) $.Values.networkPolicy.fluxNamespace }}
    - ports: [{ port: 9090, protocol: TCP }]
      to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: {{ quote $.Values.networkPolicy.fluxNamespace }} }
    {{- end }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    # The API server, chart repositories and remote clusters can be anywhere.
    - {}
    {{- end }}
{{- if and (has "deployer" $app.runs) $.Values.networkPolicy.fluxNamespace }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "belay.metadata" (list $ $app.name) | nindent 2 }}
  namespace: {{ quote $.Values.networkPolicy.fluxNamespace }}
spec:
  podSelector:
    matchExpressions: [{ key: app, operator: In, values: [source-controller, source-watcher] }]
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 9090, protocol: TCP }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: {{ quote $.Release.Namespace }} }
          podSelector:
            matchLabels:
              {{- include "belay.selector" $app.name | nindent 14 }}
{{- end }}
{{- end }}
{{- end }}
