{{- /* A file in policies/ narrows what the app of its name may write, where RBAC cannot. */}}
{{- range $path, $_ := .Files.Glob "policies/*.yaml" }}
{{- $app := base $path | trimSuffix ".yaml" }}
{{- if include "belay.isOn" (list $ $app) }}
{{- range $name, $policy := $.Files.Get $path | fromYaml }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "belay.selector" $app | nindent 4 }}
    {{- include "belay.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-the-{{ $app }}
      expression: request.userInfo.username == 'system:serviceaccount:{{ $.Release.Namespace }}:belay-{{ $app }}'
  {{- toYaml $policy.spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "belay.selector" $app | nindent 4 }}
    {{- include "belay.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- with $policy.paramRef }}
  paramRef:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
