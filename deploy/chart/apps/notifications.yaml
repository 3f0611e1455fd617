description: Delivers events to chat, Alertmanager and webhooks.
rights:
  - reason: Each replica renews a Lease, watches the others', and deletes those of dead replicas.
    scope: namespace
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
  - reason: It follows Notifications, and the objects whose problems it reports.
    apiGroups: [belay.dev]
    resources: [notifications, releases, releasesets, catalogentries]
    verbs: [get, list, watch]
  - reason: A Notification's status holds what its receiver has been told, and what waits.
    apiGroups: [belay.dev]
    resources: [notifications/status]
    verbs: [patch]
  - reason: It needs the labels of HelmReleases, and sees them recover.
    apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch]
  - reason: An event that NATS has lost is still a Kubernetes Event.
    apiGroups: ['']
    resources: [events]
    verbs: [list, watch]
  - reason: A receiver's address and token are in a Secret.
    apiGroups: ['']
    resources: [secrets]
    verbs: [get]
