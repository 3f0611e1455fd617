{{/* The variables that the chart gives an app. Takes the root and the app. */}}
{{- define "belay.env" -}}
{{- $ := first . }}{{ $app := last . -}}
- name: HOME
  value: /tmp
{{- /* glibc would keep freed memory for each thread. */}}
- name: MALLOC_ARENA_MAX
  value: '1'
- name: BELAY_NAMESPACE
  value: {{ quote $.Release.Namespace }}
- name: BELAY_HTTP_ADDRESS
  value: ':8080'
{{- /* One for each key of `settings`: retryMax becomes BELAY_RETRY_MAX. */}}
{{- range $key, $value := merge (dict) ($app.values.settings | default dict) $.Values.settings }}
{{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ end }}
{{- /* Helm reads `flux: off` as false. */}}
{{- if kindIs "bool" $value }}{{ $value = "off" }}{{ end }}
{{- if $value }}
- name: BELAY_{{ snakecase $key | upper }}
  value: {{ quote $value }}
{{- end }}
{{- end }}
{{- /* Without belay-helm, Belay acts for a HelmRelease as whom Flux does. */}}
{{- if not (or $.Values.settings.fluxAccount $.Values.helmAccount.create) }}
- name: BELAY_FLUX_ACCOUNT
  value: flux-system/helm-controller
{{- end }}
{{- if $.Values.singleProcess }}
- name: BELAY_IMPERSONATE_APPS
  value: 'true'
{{- end }}
{{- include "belay.nats.env" $ }}
{{- if $app.webhook }}
{{ include "belay.webhook.env" (list $ $app.webhook) }}
{{- end }}
{{- end }}
