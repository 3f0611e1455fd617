{{- range $app := include "belay.apps" . | fromYamlArray }}
{{- $metadata := include "belay.metadata" (list $ $app.name) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
  namespace: {{ quote $.Release.Namespace }}
  {{- with $app.values.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- range $kind, $scope := dict "ClusterRole" "cluster" "Role" "namespace" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
  {{- if eq $scope "namespace" }}
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
rules:
  {{- include "belay.rules" (list $ $app $scope) | trim | nindent 2 }}
  {{- if and (eq $scope "cluster") $app.values.extraRules }}
  {{- toYaml $app.values.extraRules | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
  {{- if eq $scope "namespace" }}
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: belay-{{ $app.name }} }
subjects:
  - { kind: ServiceAccount, name: belay-{{ $app.name }}, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
{{- end }}
