{{/* Not named `belay`, which selects the apps. */}}
{{- define "belay.nats.selector" -}}
app.kubernetes.io/name: belay-nats
app.kubernetes.io/component: nats
{{- end }}

{{- define "belay.nats.metadata" -}}
name: belay-nats
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "belay.nats.selector" . | nindent 2 }}
  {{- include "belay.labels" . | nindent 2 }}
{{- end }}

{{- define "belay.nats.secret" -}}
{{ .Values.nats.bundled.existingSecret | default "belay-nats" }}
{{- end }}

{{/* The stored password, else a new one. It is noted in the values, so that every template gets the same. */}}
{{- define "belay.nats.password" -}}
{{- if not .Values.nats._password }}
  {{- $stored := lookup "v1" "Secret" .Release.Namespace "belay-nats" | dig "data" "password" "" | b64dec }}
  {{- $_ := set .Values.nats "_password" ($stored | default (randAlphaNum 40)) }}
{{- end }}
{{- .Values.nats._password }}
{{- end }}

{{/* The server and its clients read the password at start, so a new one must restart them all. */}}
{{- define "belay.nats.annotations" -}}
{{- if and (eq .Values.nats.mode "bundled") (not .Values.nats.bundled.existingSecret) -}}
checksum/nats-password: {{ include "belay.nats.password" . | sha256sum | quote }}
{{- end }}
{{- end }}

{{/* Takes the names of a variable, a Secret and its key. */}}
{{- define "belay.nats.fromSecret" }}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: { name: {{ index . 1 | quote }}, key: {{ index . 2 }} }
{{- end }}

{{/* How an app reaches NATS. */}}
{{- define "belay.nats.env" -}}
{{- if eq .Values.nats.mode "bundled" }}
- name: BELAY_NATS_URL
  value: nats://belay-nats.{{ .Release.Namespace }}.svc:4222
- name: BELAY_NATS_USER
  value: belay
{{- include "belay.nats.fromSecret" (list "BELAY_NATS_PASSWORD" (include "belay.nats.secret" .) "password") }}
{{- else if eq .Values.nats.mode "external" }}
{{- with .Values.nats.external }}
- name: BELAY_NATS_URL
  value: {{ quote .url }}
{{- if eq .auth.method "password" }}
{{- include "belay.nats.fromSecret" (list "BELAY_NATS_USER" .auth.secretName "username") }}
{{- include "belay.nats.fromSecret" (list "BELAY_NATS_PASSWORD" .auth.secretName "password") }}
{{- else if eq .auth.method "token" }}
{{- include "belay.nats.fromSecret" (list "BELAY_NATS_TOKEN" .auth.secretName "token") }}
{{- else if eq .auth.method "creds" }}
- name: BELAY_NATS_CREDS_FILE
  value: /etc/belay/nats/user.creds
{{- end }}
{{- if .tls.caSecretName }}
- name: BELAY_NATS_CA_FILE
  value: /etc/belay/nats/ca.crt
{{- end }}
{{- if .tls.clientSecretName }}
- name: BELAY_NATS_CERT_FILE
  value: /etc/belay/nats/tls.crt
- name: BELAY_NATS_KEY_FILE
  value: /etc/belay/nats/tls.key
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The sources of the volume at /etc/belay/nats, or nothing if an app needs none. */}}
{{- define "belay.nats.files" -}}
{{- with .Values.nats.external }}
{{- if eq .auth.method "creds" }}
- secret:
    name: {{ quote .auth.secretName }}
    items: [{ key: user.creds, path: user.creds }]
{{- end }}
{{- with .tls.caSecretName }}
- secret:
    name: {{ quote . }}
    items: [{ key: ca.crt, path: ca.crt }]
{{- end }}
{{- with .tls.clientSecretName }}
- secret:
    name: {{ quote . }}
    items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }]
{{- end }}
{{- end }}
{{- end }}

{{- define "belay.nats.config" -}}
listen: 4222
http: 8222
jetstream {
  store_dir: /data
  max_memory_store: 0
  max_file_store: 512MB
}
authorization {
  user: belay
  password: $QUOTED_PASSWORD
}
{{- end }}
