description: Repairs stuck Helm storage.
neededToEnforce: no HelmRelease would be repaired
needs:
  ownership: there would be no record whose lock a repair could take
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
  - reason: A claim counts only if its ServiceAccount may write where it points.
    apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - reason: It repairs Helm's storage as each release's ServiceAccount.
    apiGroups: ['']
    resources: [serviceaccounts]
    verbs: [impersonate]
  - reason: It takes the lock, and records what a repair left behind.
    apiGroups: [belay.dev]
    resources: [ownerships]
    verbs: [create, patch]
  - reason: It holds a HelmRelease that Flux could not uninstall, and suspends one for a repair.
    apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [patch]
  - reason: It puts a deleted HelmRelease's history back, so that Flux uninstalls it.
    apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases/status]
    verbs: [patch]
  - reason: It has nothing uninstalled while Flux's CRD is being deleted.
    apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [helmreleases.helm.toolkit.fluxcd.io]
    verbs: [get]
  - reason: It keeps a backup of each revision that it changes, until that is old or its release is uninstalled.
    scope: namespace
    apiGroups: ['']
    resources: [secrets]
    verbs: [create, delete]
