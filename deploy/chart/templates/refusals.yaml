{{- /* Values that cannot work. They are reported together. */}}
{{- $problems := list }}
{{- if not .Values.image.repository }}
  {{- $problems = append $problems "image.repository is empty. No image of Belay is published: build deploy/Dockerfile, push it, and set image.repository." }}
{{- end }}
{{- range $app := include "belay.apps" . | fromYamlArray }}
  {{- range $needed, $otherwise := $app.needs }}
    {{- if not (include "belay.isOn" (list $ $needed)) }}
      {{- $problems = append $problems (printf "apps.%s needs apps.%s: without it, %s. Switch both on, or %s off." $app.name $needed $otherwise $app.name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with $problems }}{{ fail (printf "\n\nThese values cannot work:\n- %s" (join "\n- " .)) }}{{ end }}
