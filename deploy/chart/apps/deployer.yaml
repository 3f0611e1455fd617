description: Installs and upgrades Releases.
needs:
  ownership: no Release would ever be granted its Helm release
  finalizer: deleting a Release would leave its workload behind
  plunger: a release would stay stuck after a crash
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
    verbs: [list, watch]
  - reason: A namespace sets its Flux mode, and kube-system identifies a cluster.
    apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch]
  - reason: Helm's storage, values, registry credentials and kubeconfigs are Secrets.
    apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch]
  - reason: A claim counts only if its ServiceAccount may write where it points, and a source in another namespace only if it may get that.
    apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - reason: It installs and upgrades as each Release's ServiceAccount.
    apiGroups: ['']
    resources: [serviceaccounts]
    verbs: [impersonate]
  - reason: It takes the lock, and drops a record whose history it has moved.
    apiGroups: [belay.dev]
    resources: [ownerships]
    verbs: [patch, delete]
  - reason: It writes the status of live Releases.
    apiGroups: [belay.dev]
    resources: [releases/status]
    verbs: [patch]
  - reason: Charts and values come from ConfigMaps, and Helm can store releases in them.
    apiGroups: ['']
    resources: [configmaps]
    verbs: [get, list, watch]
  - reason: An upgrade must not delete the owner of a claim. Only the metadata of claims is read.
    apiGroups: ['']
    resources: [persistentvolumeclaims]
    verbs: [list]
  - reason: A first install notes the CRD's UID, so that a restore invalidates its intent.
    apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [releases.belay.dev]
    verbs: [get]
  - reason: A Release may name its chart by catalogRef.
    apiGroups: [belay.dev]
    resources: [catalogentries]
    verbs: [get, list, watch]
  - reason: A Release may name its chart by sourceRef.
    apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmcharts, ocirepositories, externalartifacts]
    verbs: [get, list, watch]
  - reason: An Approval lets a held upgrade go ahead.
    apiGroups: [belay.dev]
    resources: [approvals]
    verbs: [get, list, watch]
