{{- /* Templates, because Helm never upgrades what is in crds/. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $labels := include "belay.labels" $ | fromYaml | merge (dict "app.kubernetes.io/name" "belay") }}
{{- /* Deleting a CRD deletes every object of its kind. */}}
{{- $annotations := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
---
{{ merge $crd (dict "metadata" (dict "labels" $labels "annotations" $annotations)) | toYaml }}
{{- end }}
{{- end }}
