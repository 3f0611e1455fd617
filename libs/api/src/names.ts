// Names that are stored in users' clusters. They never change.

export const GROUP = 'belay.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

export const UNINSTALL_FINALIZER = 'belay.dev/uninstall';
export const RETRY_ANNOTATION = 'belay.dev/retry';
/** On a Release that asks to adopt, from when it waits for another until it is the owner: its UID. */
export const WAITED_AS_ANNOTATION = 'belay.dev/waited-as';
export const SKIP_GUARD_ANNOTATION = 'belay.dev/skip-guard';

/** The name of each of the metadata guard's webhook configurations. */
export const GUARD_CONFIGURATION = 'belay-metadata-guard';
/** The Secret, in Belay's namespace, with the certificate that the guard makes for itself. */
export const GUARD_SECRET = 'belay-metadata-guard-tls';

/** The labels that a helm run of Belay's leaves on its revision. */
export const STAMP = {
  digest: 'belay.dev/digest',
  owner: 'belay.dev/owner',
  revision: 'belay.dev/revision',
  replica: 'belay.dev/replica',
} as const;

/** On the revision that `helm uninstall --keep-history` ended, with its number. The next install hides that status. */
export const UNINSTALLED_LABEL = 'belay.dev/uninstalled';

/** The cluster that Belay runs in. Any other is named by the UID of its `kube-system`. */
export const LOCAL_CLUSTER = 'local';

/** The ServiceAccount, in Belay's namespace, that Releases of trusted namespaces run as by default. */
export const DEFAULT_HELM_ACCOUNT = 'belay-helm';
