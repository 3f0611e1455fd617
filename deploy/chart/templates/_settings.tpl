{{/* A variable for each key of `settings`: retryMax becomes BELAY_RETRY_MAX. */}}
{{- define "belay.settings.env" -}}
- name: BELAY_NAMESPACE
  value: {{ quote .Release.Namespace }}
- name: BELAY_HTTP_ADDRESS
  value: ':8080'
{{- range $key, $value := .Values.settings }}
{{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ end }}
{{- /* Helm reads `flux: off` as false. */}}
{{- if kindIs "bool" $value }}{{ $value = "off" }}{{ end }}
{{- if $value }}
- name: BELAY_{{ snakecase $key | upper }}
  value: {{ quote $value }}
{{- end }}
{{- end }}
{{- end }}
