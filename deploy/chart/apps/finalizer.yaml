description: Keeps finalizers, and ends each deletion.
neededToEnforce: Flux's finalizer would not be put back
needs:
  ownership: no record would say whose deletion may uninstall a release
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
  - reason: It uninstalls, and looks for what is left, as each release's ServiceAccount.
    apiGroups: ['']
    resources: [serviceaccounts]
    verbs: [impersonate]
  - reason: An uninstall leaves a claim's owner that an upgrade has dropped. Only the metadata of claims is read.
    apiGroups: ['']
    resources: [persistentvolumeclaims]
    verbs: [list]
  - reason: It adds and removes its finalizer, and writes the status of terminating Releases.
    apiGroups: [belay.dev]
    resources: [releases, releases/status]
    verbs: [patch]
  - reason: It takes the lock, records how a deletion ended, and deletes an orphan's record once nothing is left.
    apiGroups: [belay.dev]
    resources: [ownerships]
    verbs: [create, patch, delete]
  - reason: It puts Flux's finalizer back.
    apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [patch]
  - reason: It removes the finalizers that it put back once Flux's CRD is being deleted.
    apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [helmreleases.helm.toolkit.fluxcd.io]
    verbs: [get]
  - reason: It uninstalls nothing while the CRD is being deleted.
    apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [releases.belay.dev]
    verbs: [get]
