{{- if .Values.helmAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "belay.metadata" (list . "helm") | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
# It is only ever impersonated.
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- /* A binding's role cannot be changed, so another role needs another binding. */}}
  name: {{ printf "belay-helm-%s" .Values.helmAccount.clusterRole | quote }}
  labels:
    {{- include "belay.selector" "helm" | nindent 4 }}
    {{- include "belay.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote .Values.helmAccount.clusterRole }} }
subjects:
  - { kind: ServiceAccount, name: belay-helm, namespace: {{ quote .Release.Namespace }} }
{{- end }}
