{{/*
The apps that are switched on, as a YAML list. Read it with `include "belay.apps" . | fromYamlArray`.
Each has its `name`, the keys of its file in apps/, and `values`: appDefaults with its own values on top.
*/}}
{{- define "belay.apps" -}}
{{- $apps := list }}
{{- range $path, $_ := .Files.Glob "apps/*.yaml" }}
  {{- $name := base $path | trimSuffix ".yaml" }}
  {{- if include "belay.isOn" (list $ $name) }}
    {{- $values := mustMergeOverwrite (deepCopy $.Values.appDefaults) (get $.Values.apps $name | default dict | deepCopy) }}
    {{- $app := include "belay.appFile" (list $ $name) | fromYaml }}
    {{- $apps = append $apps (merge (dict "name" $name "values" $values) $app) }}
  {{- end }}
{{- end }}
{{- toYaml $apps }}
{{- end }}

{{/*
What has a Deployment, in the form of "belay.apps": each app, or with singleProcess one named `all`.
`runs` lists the apps of each, and `webhook` names the one among them that serves the webhook.
*/}}
{{- define "belay.deployments" -}}
{{- $each := list }}
{{- $values := mustMergeOverwrite (deepCopy .Values.appDefaults) (.Values.apps.deployer | default dict | deepCopy) }}
{{- $all := dict "name" "all" "description" "Runs Belay's apps in one process." "values" $values "runs" list }}
{{- range include "belay.apps" . | fromYamlArray }}
  {{- $_ := append $all.runs .name | set $all "runs" }}
  {{- if .webhook }}{{ $_ := set . "webhook" .name }}{{ $_ := set $all "webhook" .name }}{{ end }}
  {{- $each = append $each (set . "runs" (list .name)) }}
{{- end }}
{{- if and .Values.singleProcess $each }}{{ list $all | toYaml }}{{ else }}{{ toYaml $each }}{{ end }}
{{- end }}

{{/* The text of an app's file. Takes the root and the app's name. */}}
{{- define "belay.appFile" -}}
{{- $path := printf "apps/%s.yaml" (last .) }}
{{- $text := (first .).Files.Get $path | required (printf "The chart has no file %s." $path) }}
{{- with (fromYaml $text).Error }}{{ fail (printf "%s is not YAML: %s" $path .) }}{{ end }}
{{- $text }}
{{- end }}

{{/* "true" or nothing. Takes the root and an app's name. */}}
{{- define "belay.isOn" -}}
{{- $ := first . }}
{{- $isOn := (get $.Values.apps (last .) | default dict).enabled }}
{{- if not (kindIs "bool" $isOn) }}
  {{- $isOn = true }}
  {{- range $needed, $_ := (include "belay.appFile" . | fromYaml).needs }}
    {{- if not (include "belay.isOn" (list $ $needed)) }}{{ $isOn = false }}{{ end }}
  {{- end }}
{{- end }}
{{- if $isOn }}true{{ end }}
{{- end }}

{{/* Takes an app's name. */}}
{{- define "belay.selector" -}}
app.kubernetes.io/name: belay
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The name and labels of an app's objects. Takes the root and the app's name. */}}
{{- define "belay.metadata" -}}
name: belay-{{ last . }}
labels:
  {{- include "belay.selector" (last .) | nindent 2 }}
  {{- include "belay.labels" (first .) | nindent 2 }}
{{- end }}

{{/*
An app's permissions in one scope, `cluster` or `namespace`, as RBAC rules. Takes the root, the app and the scope.
A permission's `when` and `resourceNames` may be templates.
*/}}
{{- define "belay.rules" -}}
{{- $ := index . 0 }}{{ $app := index . 1 }}{{ $scope := index . 2 }}
{{- range $app.rights }}
{{- if and (eq (.scope | default "cluster") $scope) (or (not .when) (tpl .when $)) }}
# {{ .reason | trim | replace "\n" " " }}
- apiGroups: {{ toJson .apiGroups }}
  resources: {{ toJson .resources }}
  {{- with .resourceNames }}
  resourceNames:
    {{- range . }}
    - {{ ternary (tpl . $) . (contains "{{" .) | quote }}
    {{- end }}
  {{- end }}
  verbs: {{ toJson .verbs }}
{{- end }}
{{- end }}
{{- end }}
