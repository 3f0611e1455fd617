{{- /*
The catalog's kinds do not exist yet, so their permissions cannot be written here. It fills in three empty roles, which takes
`escalate` on them. RBAC cannot say what may go into a role, or which CRDs and Releases are the catalog's: the policies do.
*/}}
{{- if include "belay.isOn" (list $ "catalog") }}
{{- $aggregates := dict "instances" list "view" (list "view") "edit" (list "edit" "admin") }}
{{- range $role, $into := $aggregates }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-catalog-{{ $role }}
  labels:
    {{- include "belay.selector" "catalog" | nindent 4 }}
    {{- include "belay.labels" $ | nindent 4 }}
    {{- range ternary $into list $.Values.tenantRoles.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: 'true'
    {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: belay-catalog-instances
  labels:
    {{- include "belay.selector" "catalog" | nindent 4 }}
    {{- include "belay.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-catalog-instances }
subjects:
  - { kind: ServiceAccount, name: belay-catalog, namespace: {{ quote .Release.Namespace }} }
{{- end }}
