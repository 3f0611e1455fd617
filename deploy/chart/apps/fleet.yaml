description: Keeps a Release for each cluster of a ReleaseSet, and rolls changes out in stages.
needs:
  deployer: no cluster would ever be deployed to
# policies/fleet.yaml narrows its permissions on Releases and ControllerRevisions.
rights:
  - reason: Each replica renews a Lease, watches the others', and deletes those of dead replicas.
    scope: namespace
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
  - reason: It reports on rollouts as Kubernetes Events.
    apiGroups: ['']
    resources: [events]
    verbs: [get, create, patch]
  - reason: It follows ReleaseSets, and keeps its finalizer on them.
    apiGroups: [belay.dev]
    resources: [releasesets]
    verbs: [get, list, watch, patch]
  - reason: It writes their status.
    apiGroups: [belay.dev]
    resources: [releasesets/status]
    verbs: [patch]
  - reason: It keeps a Release for each cluster.
    apiGroups: [belay.dev]
    resources: [releases]
    verbs: [get, list, watch, create, update, patch, delete]
  - reason: An Approval starts a stage.
    apiGroups: [belay.dev]
    resources: [approvals]
    verbs: [get, list, watch]
  - reason: It selects kubeconfig Secrets by their labels, and reads a repository's credentials to resolve a range.
    apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch]
  - reason: It selects Cluster API's Clusters by their labels.
    apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - reason: It keeps the templates that stages still have.
    apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, create, delete]
  - reason: A set that goes with its CRD deletes no Release.
    apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [releasesets.belay.dev]
    verbs: [get]
  - reason: It removes its finalizer from the sets in Belay's namespace when that is deleted.
    apiGroups: ['']
    resources: [namespaces]
    resourceNames: ['{{ .Release.Namespace }}']
    verbs: [list, watch]
