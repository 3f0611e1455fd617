description: Decides who may drive each Helm release.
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
  - reason: It follows Releases and their Ownership records.
    apiGroups: [belay.dev]
    resources: [releases, ownerships]
    verbs: [get, list, watch]
  - reason: A HelmRelease can contest a Helm release.
    apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch]
  - reason: A namespace sets its Flux mode, and kube-system identifies a cluster.
    apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch]
  - reason: Helm's storage and the kubeconfigs of remote clusters are Secrets.
    apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch]
  - reason: A revision whose hook Job still runs does not count as stuck.
    apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list]
  - reason: Nor does one whose hook Pod runs. A Job's Pods show whether it can start.
    apiGroups: ['']
    resources: [pods]
    verbs: [get, list]
  - reason: Only its Events show that a Job is refused its Pods.
    apiGroups: ['']
    resources: [events]
    verbs: [list]
  - reason: A claim counts only if its ServiceAccount may write where it points.
    apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - reason: It grants, hands over and removes records.
    apiGroups: [belay.dev]
    resources: [ownerships]
    verbs: [create, patch, delete]
