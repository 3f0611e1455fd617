description: Keeps the metadata that a full replace would drop.
webhook: true
rights:
  - reason: Each replica renews a Lease, watches the others', and deletes those of dead replicas.
    scope: namespace
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
  - reason: It reports on objects as Kubernetes Events, and counts repeats on one Event.
    apiGroups: ['']
    resources: [events]
    verbs: [get, create, patch]
  - reason: It keeps its two webhook configurations.
    apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [belay-metadata-guard]
    verbs: [get, list, watch, patch]
  - reason: It makes them, and a permission to create cannot be limited to a name.
    apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create]
  - reason: It reads its certificate.
    scope: namespace
    apiGroups: ['']
    resources: [secrets]
    resourceNames: ['{{ include "belay.webhook.secret" . }}']
    verbs: [get, list, watch]
  - reason: It renews its own certificate.
    scope: namespace
    apiGroups: ['']
    resources: [secrets]
    resourceNames: [belay-metadata-guard-tls]
    verbs: [patch]
    when: '{{ include "belay.webhook.ownsCertificate" . }}'
  - reason: It stores its first certificate.
    scope: namespace
    apiGroups: ['']
    resources: [secrets]
    verbs: [create]
    when: '{{ include "belay.webhook.ownsCertificate" . }}'
  - reason: A namespace sets its Flux mode, and the deletion of one is never held up.
    apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch]
  - reason: It keeps two HelmReleases off one release, and sees a kept write land.
    apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch]
  - reason: Policies say what it guards, and it sees a kept write of a Release land.
    apiGroups: [belay.dev]
    resources: [metadatapolicies, releases]
    verbs: [list, watch]
  - reason: Its ClusterRole owns its webhook configurations, so that they go when it is uninstalled.
    apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [belay-metadata-guard]
    verbs: [get]
  - reason: A claim counts only if its ServiceAccount may write where it points.
    apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
