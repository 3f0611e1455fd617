{{/* "true" if the guard makes its own certificate, else nothing. */}}
{{- define "belay.webhook.ownsCertificate" -}}
{{ if not (or .Values.webhook.existingSecret .Values.webhook.certManager.enabled) }}true{{ end }}
{{- end }}

{{/* cert-manager gets a Secret of its own, so that neither it nor the guard inherits the other's. */}}
{{- define "belay.webhook.secret" -}}
{{- if .Values.webhook.certManager.enabled }}belay-webhook-tls
{{- else }}{{ .Values.webhook.existingSecret | default "belay-metadata-guard-tls" }}
{{- end }}
{{- end }}

{{/* Takes the root and the name of the app that serves the webhook. */}}
{{- define "belay.webhook.env" -}}
{{- $ := first . -}}
- name: BELAY_WEBHOOK_SERVICE
  value: belay-{{ last . }}
- name: BELAY_WEBHOOK_OWNER
  value: belay-{{ last . }}
- name: BELAY_WEBHOOK_ADDRESS
  value: ':{{ $.Values.webhook.port }}'
- name: BELAY_WEBHOOK_FAILURE_POLICY
  value: {{ $.Values.webhook.failurePolicy }}
{{- if include "belay.webhook.ownsCertificate" $ }}
- name: BELAY_WEBHOOK_CERT_LIFETIME
  value: {{ quote $.Values.webhook.certLifetime }}
{{- else }}
- name: BELAY_WEBHOOK_TLS_SECRET
  value: {{ include "belay.webhook.secret" $ | quote }}
{{- end }}
{{- end }}
