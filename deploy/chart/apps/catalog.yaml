description: Turns charts into kinds, and their instances into Releases.
needs:
  deployer: no instance would ever be deployed
# templates/catalog.yaml has its permissions on the kinds that it makes, and policies/catalog.yaml narrows those below.
rights:
  - reason: Each replica renews a Lease, watches the others', and deletes those of dead replicas.
    scope: namespace
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
  - reason: It reports on rollouts, and on a Release that has lost its instance, as Kubernetes Events.
    apiGroups: ['']
    resources: [events]
    verbs: [get, create, patch]
  - reason: It follows CatalogEntries.
    apiGroups: [belay.dev]
    resources: [catalogentries]
    verbs: [get, list, watch]
  - reason: It writes their status.
    apiGroups: [belay.dev]
    resources: [catalogentries/status]
    verbs: [patch]
  - reason: An Approval in Belay's namespace starts a stage of an entry's rollout.
    scope: namespace
    apiGroups: [belay.dev]
    resources: [approvals]
    verbs: [list, watch]
  - reason: An entry's chart or credentials are in Belay's namespace.
    scope: namespace
    apiGroups: ['']
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  - reason: It keeps a CRD for each entry, and never deletes one.
    apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, update]
  - reason: It keeps a Release for each instance.
    apiGroups: [belay.dev]
    resources: [releases]
    verbs: [get, list, watch, create, update, patch, delete]
  - reason: It fills in its own and tenants' permissions on the kinds that it makes.
    apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [belay-catalog-instances, belay-catalog-edit, belay-catalog-view]
    verbs: [get, list, watch, patch, escalate]
  - reason: It removes its finalizer from the instances in Belay's namespace when that is deleted.
    apiGroups: ['']
    resources: [namespaces]
    resourceNames: ['{{ .Release.Namespace }}']
    verbs: [list, watch]
