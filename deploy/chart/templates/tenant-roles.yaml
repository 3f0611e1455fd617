{{- /* Releases, their sets, Notifications and Approvals only. Ownerships name every tenant's releases, and policies and catalog entries act on the whole cluster. */}}
{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "update" "patch" "delete" "deletecollection") }}
{{- range $role, $verbs := dict "view" $read "edit" $write }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-releases-{{ $role }}
  labels:
    app.kubernetes.io/name: belay
    {{- include "belay.labels" $ | nindent 4 }}
    {{- if $.Values.tenantRoles.aggregate }}
    {{- range ternary (list "view") (list "edit" "admin") (eq $role "view") }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: 'true'
    {{- end }}
    {{- end }}
rules:
  - apiGroups: [belay.dev]
    resources: [releases, releasesets, notifications]
    verbs: {{ toJson $verbs }}
  - apiGroups: [belay.dev]
    resources: [releases/status, releasesets/status]
    verbs: [get]
  - apiGroups: [belay.dev]
    resources: [approvals]
    verbs: {{ toJson $read }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-releases-approve
  labels:
    app.kubernetes.io/name: belay
    {{- include "belay.labels" $ | nindent 4 }}
    {{- if $.Values.tenantRoles.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
    {{- end }}
rules:
  - apiGroups: [belay.dev]
    resources: [releases, releasesets]
    verbs: {{ toJson $read }}
  - apiGroups: [belay.dev]
    resources: [approvals]
    verbs: {{ toJson $write }}
