import * as z from 'zod';
import type { AuditedWrite } from './audit';

const REVISION_SECRET = /^sh\.helm\.release\.v1\.(.+)\.v(\d+)$/;
const strings = z.record(z.string(), z.string()).default({});
const storedSchema = z.object({ metadata: z.object({ labels: strings, annotations: strings }) });

/** A successful write to one revision in Helm's storage. */
export interface StorageWrite {
  /** The app that wrote, as in `deployer`. Undefined for anyone else. */
  app: string | undefined;
  impersonated: string | undefined;
  verb: string;
  /** The namespace of the storage, and the name of the Helm release. */
  namespace: string;
  name: string;
  revision: number;
  /** The revision's status after the write. Undefined for a deletion. */
  status: string | undefined;
  /** The Helm operation that this write began, if it began one. */
  operation: 'install' | 'upgrade' | 'rollback' | 'uninstall' | undefined;
  time: string;
}

/** A successful write to an object of a Helm release. Hooks do not count, because Helm does not annotate them. */
export interface ObjectWrite extends AuditedWrite {
  app: string | undefined;
  /** The Helm release that the object's annotations name, as `namespace/name`. */
  release: string;
}

const BEGUN_BY_STATUS: Record<string, StorageWrite['operation']> = {
  'pending-install': 'install',
  'pending-upgrade': 'upgrade',
  'pending-rollback': 'rollback',
  uninstalling: 'uninstall',
};

const tookEffect = ({ status, dryRun }: AuditedWrite): boolean => status < 300 && !dryRun;
const appOf = ({ user }: AuditedWrite): string | undefined =>
  /^system:serviceaccount:[^:]+:belay-(.+)$/.exec(user)?.[1];

/** `log` must be the whole audit log, since an operation begins only where a revision's status changes. */
export function storageWritesIn(log: readonly AuditedWrite[]): StorageWrite[] {
  const statuses = new Map<string, string | undefined>();
  return log.filter(tookEffect).flatMap((write) => {
    const { resource, verb, namespace = '', impersonated, time } = write;
    const [secret, name, revision] = REVISION_SECRET.exec(write.name ?? '') ?? [];
    if (resource !== 'secrets' || !name) return [];
    const status = verb === 'delete' ? undefined : storedSchema.parse(write.reply).metadata.labels.status;
    const key = `${namespace}/${secret}`;
    const operation = status && status !== statuses.get(key) ? BEGUN_BY_STATUS[status] : undefined;
    statuses.set(key, status);
    const stored = { namespace, name, revision: Number(revision), status };
    return { ...stored, app: appOf(write), impersonated, verb, operation, time };
  });
}

/** `log` must be the whole audit log, since the reply to a deletion does not hold the object's annotations. */
export function objectWritesIn(log: readonly AuditedWrite[]): ObjectWrite[] {
  const releases = new Map<string, string>();
  return log.filter(tookEffect).flatMap((write) => {
    const key = [write.group, write.resource, write.namespace, write.name].join('/');
    const annotations = storedSchema.safeParse(write.reply).data?.metadata.annotations ?? {};
    const name = annotations['meta.helm.sh/release-name'];
    if (name) releases.set(key, `${annotations['meta.helm.sh/release-namespace']}/${name}`);
    const release = releases.get(key);
    return release ? { ...write, app: appOf(write), release } : [];
  });
}
