{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- $options := . }}
{{- $disabled := .disabled }}
{{- if not (include "belay.isOn" (list $ "ownership")) }}
  {{- /* The ownership manager reports the metrics about releases. */}}
  {{- $disabled = append $disabled "BelayFleetUnwatched" }}
{{- end }}
{{- $groups := list }}
{{- $names := list }}
{{- range $group := ($.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range $rule := $group.rules }}
    {{- $names = append $names $rule.alert }}
    {{- $heading := splitList "#" $rule.annotations.runbook_url | last }}
    {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" $options.runbookUrl $heading) }}
    {{- $_ := mustMergeOverwrite $rule.labels $options.alertLabels }}
    {{- if not (has $rule.alert $disabled) }}{{ $rules = append $rules $rule }}{{ end }}
  {{- end }}
  {{- if $rules }}{{ $groups = append $groups (set $group "rules" $rules) }}{{ end }}
{{- end }}
{{- range .disabled }}
  {{- if not (has . $names) }}
    {{- fail (printf "monitoring.rules.disabled names %s, which is no alert of Belay's. Choose from: %s." . (join ", " $names)) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "belay.monitoring.metadata" (list $ "belay" .labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
