{{- /* The guard registers its webhook configurations by itself. Its ClusterRole owns them, so they go when that does. */}}
{{- range $app := include "belay.deployments" . | fromYamlArray }}
{{- if $app.webhook }}
{{- $metadata := include "belay.metadata" (list $ $app.webhook) | fromYaml | merge (dict "namespace" $.Release.Namespace) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    {{- include "belay.selector" $app.name | nindent 4 }}
  ports:
    # The guard registers the port that it listens on.
    - { name: webhook, port: {{ $.Values.webhook.port }}, targetPort: webhook, protocol: TCP, appProtocol: https }
{{- if $.Values.webhook.certManager.enabled }}
{{- $issuer := $.Values.webhook.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" "belay-webhook-ca" }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- merge (dict "name" "belay-self-signed") $metadata | toYaml | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- merge (dict "name" "belay-webhook-ca") $metadata | toYaml | nindent 2 }}
spec:
  isCA: true
  commonName: belay-webhook-ca
  secretName: belay-webhook-ca
  duration: 87600h
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef: { kind: Issuer, name: belay-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- merge (dict "name" "belay-webhook-ca") $metadata | toYaml | nindent 2 }}
spec:
  ca: { secretName: belay-webhook-ca }
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  secretName: {{ include "belay.webhook.secret" $ }}
  dnsNames: [belay-{{ $app.webhook }}.{{ $.Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  duration: {{ $.Values.webhook.certLifetime }}
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: {{ toJson $issuer }}
{{- end }}
{{- end }}
{{- end }}
