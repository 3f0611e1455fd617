// Names that are stored in users' clusters. They never change.

export const GROUP = 'belay.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

export const UNINSTALL_FINALIZER = 'belay.dev/uninstall';
export const RETRY_ANNOTATION = 'belay.dev/retry';
/** On a Release: the ids from `status.heldInputs` that a person has accepted, separated by commas. */
export const ACCEPT_ANNOTATION = 'belay.dev/accept';
/** On a Release that asks to adopt, from when it waits for another until it is the owner: its UID. */
export const WAITED_AS_ANNOTATION = 'belay.dev/waited-as';
/** On a Release: the number of the revision whose unfinished hooks the next attempt may stop. */
export const STOP_HOOKS_ANNOTATION = 'belay.dev/stop-hooks';
/** On a Release: the JSON with which `belay rollback` asks for a revision. */
export const ROLLBACK_ANNOTATION = 'belay.dev/rollback';
/** On a Release: each new value asks for one more upgrade with the same inputs. */
export const REDEPLOY_ANNOTATION = 'belay.dev/redeploy';
/** On a Release, from when `belay migrate --apply` creates it until the move is finished. */
export const MIGRATING_ANNOTATION = 'belay.dev/migrating';
export const SKIP_GUARD_ANNOTATION = 'belay.dev/skip-guard';

/** The name of each of the metadata guard's webhook configurations. */
export const GUARD_CONFIGURATION = 'belay-metadata-guard';
/** The Secret, in Belay's namespace, with the certificate that the guard makes for itself. */
export const GUARD_SECRET = 'belay-metadata-guard-tls';

/** The labels that Belay puts on each revision that it makes. */
export const STORAGE_LABEL = {
  digest: 'belay.dev/digest',
  owner: 'belay.dev/owner',
  revision: 'belay.dev/revision',
  replica: 'belay.dev/replica',
  /** The revision's own number, if its objects may no longer be those that the digest stands for. */
  outdated: 'belay.dev/outdated',
} as const;

/** On a revision that `belay rollback` asked for: a hash of that request, a dash, and the revision's number. */
export const ROLLBACK_LABEL = 'belay.dev/rollback';
/** On a revision: a hash of the last `belay.dev/redeploy` annotation that it, or one before it, has answered. */
export const REDEPLOY_LABEL = 'belay.dev/redeploy';

/** On a revision: the start of the digest of its chart's content. */
export const CHART_DIGEST_LABEL = 'belay.dev/chart-digest';
/** On a revision: a hash of the paths of the values that came from Secrets, or `none`. */
export const SECRET_VALUES_LABEL = 'belay.dev/secret-values';
/** On a revision, followed by 0, 1 and so on: hashes of the optional sources of values that it used. */
export const OPTIONAL_VALUES_LABEL = 'belay.dev/optional-values-';

/** On the revision that `helm uninstall --keep-history` ended, with its number. The next install hides that status. */
export const UNINSTALLED_LABEL = 'belay.dev/uninstalled';

/** On a revision that was moved out of Helm's ConfigMap driver: the UID of its ConfigMap. */
export const MOVED_FROM_LABEL = 'belay.dev/moved-from';

/** The cluster that Belay runs in. Any other is named by the UID of its `kube-system`. */
export const LOCAL_CLUSTER = 'local';

/** The ServiceAccount, in Belay's namespace, that Releases of trusted namespaces run as by default. */
export const DEFAULT_HELM_ACCOUNT = 'belay-helm';

/** On an instance of a catalog's kind, while its Release has something deployed. */
export const CATALOG_FINALIZER = 'belay.dev/catalog';
/** An instance's labels and annotations reach its Release under this prefix, and under no other. */
export const CATALOG_PREFIX = 'catalog.belay.dev/';

/** On an instance: the chart version that it stays at. */
export const CHART_VERSION_ANNOTATION = 'belay.dev/chart-version';

/** What marks a CRD as the catalog's. It is all that the catalog needs to serve the kind once the entry is gone. */
export const CATALOG_CRD = {
  /** A label: the name of the CatalogEntry. */
  entry: 'belay.dev/catalog-entry',
  releasePrefix: 'belay.dev/release-prefix',
  /** A hash of what the CRD was last made from. */
  digest: 'belay.dev/schema-digest',
} as const;

/** The labels that link a Release to its instance. They are outside `CATALOG_PREFIX`, so no instance can set them. */
export const INSTANCE_LABEL = {
  group: 'belay.dev/instance-group',
  kind: 'belay.dev/instance-kind',
  name: 'belay.dev/instance-name',
  /** On a Release whose instance is gone, though nobody is known to have deleted it. */
  missing: 'belay.dev/instance-missing',
} as const;

/** The catalog's notes on a Release that it made. */
export const INSTANCE_ANNOTATION = {
  uid: 'belay.dev/instance-uid',
  /** A hash of the instance's spec. */
  spec: 'belay.dev/instance-digest',
  /** A hash of what the entry contributed. */
  entry: 'belay.dev/entry-digest',
  /** The keys of the entry's labels. */
  entryLabels: 'belay.dev/entry-labels',
  /** The UIDs of the CRD and of this very Release. While both hold, an instance that is gone was deleted. */
  bond: 'belay.dev/instance-bond',
} as const;

/** On a ReleaseSet, until its Releases are gone. */
export const SET_FINALIZER = 'belay.dev/release-set';

/** The labels of a ReleaseSet's Releases. */
export const SET_LABEL = {
  set: 'belay.dev/set',
  /** The cluster's name, cut and ended with a hash if it has more than 63 characters. */
  cluster: 'belay.dev/cluster',
} as const;

/** A ReleaseSet's notes on a Release that it made. */
export const SET_ANNOTATION = {
  /** The cluster's whole name. */
  cluster: 'belay.dev/set-cluster',
  /** The UID of the Secret or Cluster that was selected. */
  clusterUid: 'belay.dev/set-cluster-uid',
  /** A hash of the part of the spec that goes by stages. */
  digest: 'belay.dev/set-digest',
  /** A hash of the template's `deletion`, so that a person's edit of that field stays until the template's changes. */
  deletion: 'belay.dev/set-deletion',
} as const;

/** On a Release: JSON that says which rollout last wrote its spec. */
export const ROLLOUT_ANNOTATION = 'belay.dev/rollout';
/** On a Release that its rollout, and no person, has suspended. Without it, the suspension counts as a person's. */
export const AWAITING_STAGE_ANNOTATION = 'belay.dev/awaiting-stage';
/** On a ControllerRevision that holds a template: the UID of the ReleaseSet or CatalogEntry. */
export const TEMPLATE_OF_LABEL = 'belay.dev/template-of';
