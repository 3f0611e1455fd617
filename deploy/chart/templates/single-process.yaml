{{- /* The process acts as each app's own ServiceAccount, so that the apps' roles and admission policies still hold. */}}
{{- range $all := include "belay.deployments" . | fromYamlArray }}
{{- if $.Values.singleProcess }}
{{- $metadata := include "belay.metadata" (list $ $all.name) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
  namespace: {{ quote $.Release.Namespace }}
  {{- with $all.values.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $metadata | nindent 2 }}
rules:
  # It acts as each app's ServiceAccount, and as each Release's.
  - apiGroups: ['']
    resources: [serviceaccounts]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-all }
subjects:
  - { kind: ServiceAccount, name: belay-all, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
{{- end }}
