{{- /* Values that cannot work, all reported at once. Each template of _refusals.tpl gives one line for each. */}}
{{- $lines := list }}
{{- range list "image" "apps" "settings" "webhook" "nats" "cluster" }}
  {{- range include (print "belay.refuse." .) $ | splitList "\n" }}
    {{- with trim . }}{{ $lines = append $lines . }}{{ end }}
  {{- end }}
{{- end }}
{{- with uniq $lines }}{{ fail (printf "These values cannot work:\n- %s" (join "\n- " .)) }}{{ end }}
