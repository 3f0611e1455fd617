import { gzipSync } from 'node:zlib';
import { STORAGE_LABEL, type OwnershipSpec } from '@belay/api';
import { ownerHashOf } from '@belay/releases';
import type { AuditedWrite } from '../harness';
import { check } from './check';
import type { StoredObject } from './snapshot';

export const LEASE = 4000;
export const CHART = { repository: 'https://charts.example.com', name: 'app', version: '1.0.0' };
const REPLICA = 'deployer-other';
const RELEASE = { cluster: 'local', namespace: 'shop', name: 'web' };
const OWNER = ownerNamed('web');
const ACCEPTED_PATCH = {
  verb: 'patch',
  group: '',
  subresource: '',
  namespace: 'shop',
  impersonated: undefined,
  userAgent: '',
  dryRun: false,
  status: 200,
  message: '',
  decision: 'allow',
  body: undefined,
};

interface Written {
  metadata: { name: string; uid?: string; [field: string]: unknown };
  [field: string]: unknown;
}

function ownerNamed(name: string): OwnershipSpec['owner'] {
  return { kind: 'Release', namespace: 'shop', name, uid: `releases/${name}` };
}

/** A made-up audit log of the Helm release shop/web. */
export class Log {
  private readonly writes: AuditedWrite[] = [];
  private readonly objects = new Map<string, StoredObject>();

  write(ms: number, user: string, resource: string, { metadata, ...rest }: Written): void {
    const time = new Date(ms).toISOString();
    const { uid = `${resource}/${metadata.name}` } = metadata;
    const resourceVersion = String(this.writes.length + 1);
    const reply = {
      ...rest,
      metadata: { namespace: 'shop', uid, resourceVersion, creationTimestamp: time, ...metadata },
    };
    this.writes.push({ ...ACCEPTED_PATCH, user, resource, name: metadata.name, reply, received: time, time });
    this.objects.set(uid, { resource, object: reply });
  }

  renew(ms: number, name: string): void {
    const spec = { holderIdentity: name, leaseDurationSeconds: LEASE / 1000 };
    this.write(ms, 'belay-deployer', 'leases', { metadata: { name }, spec });
  }

  /** Frees the lock if no replica is given. */
  lock(ms: number, replica?: string): void {
    const lock = replica && { replica, operation: 'install', since: new Date(ms).toISOString() };
    const spec = { release: RELEASE, owner: OWNER, phase: 'Owned', access: {}, lock };
    this.write(ms, 'belay-deployer', 'ownerships', { metadata: { name: 'shop.web' }, spec });
  }

  /** Gives the release to the Release of that name. */
  owner(ms: number, name: string): void {
    const spec = { release: RELEASE, owner: ownerNamed(name), phase: 'Owned', access: {} };
    this.write(ms, 'belay-ownership', 'ownerships', { metadata: { name: 'shop.web' }, spec });
  }

  revision(ms: number, number: number, status: string, replica: string): void {
    const manifest = JSON.stringify({ kind: 'ConfigMap', metadata: { name: 'web' }, data: { of: 'asked' } });
    const payload = gzipSync(JSON.stringify({ chart: { metadata: CHART }, manifest }));
    const madeBy = {
      [STORAGE_LABEL.owner]: ownerHashOf(OWNER),
      [STORAGE_LABEL.replica]: replica,
      [STORAGE_LABEL.revision]: String(number),
    };
    const labels = { owner: 'helm', name: 'web', version: String(number), status, ...madeBy };
    const data = { release: btoa(payload.toString('base64')) };
    this.write(ms, 'belay-deployer', 'secrets', { metadata: { name: `v${number}`, labels }, data });
  }

  configMap(ms: number, name: string, of: string, user = 'belay-deployer'): void {
    const annotations = { 'meta.helm.sh/release-name': 'web', 'meta.helm.sh/release-namespace': 'shop' };
    this.write(ms, user, 'configmaps', { kind: 'ConfigMap', metadata: { name, annotations }, data: { of } });
  }

  /** Logs a new Job of that hook, which succeeds within a millisecond. */
  hook(ms: number, event: string): void {
    const metadata = { name: `web-${event}`, uid: `jobs/${ms}`, annotations: { 'helm.sh/hook': event } };
    this.write(ms, 'belay-finalizer', 'jobs', { kind: 'Job', metadata });
    this.write(ms + 1, 'admin', 'jobs', { kind: 'Job', metadata, status: { conditions: [{ type: 'Complete' }] } });
  }

  /** Logs a whole upgrade under the lock, within five milliseconds. */
  deploy(ms: number, number: number): void {
    this.lock(ms, REPLICA);
    if (number > 1) this.revision(ms + 1, number - 1, 'superseded', REPLICA);
    this.revision(ms + 2, number, 'pending-upgrade', REPLICA);
    this.configMap(ms + 3, 'web', 'asked');
    this.revision(ms + 4, number, 'deployed', REPLICA);
    this.lock(ms + 5);
  }

  violations(): string[] {
    const found = check({ writes: this.writes, objects: [...this.objects.values()], stuckAfter: 2000 });
    return found.map(({ guarantee, message }) => `${guarantee}: ${message.replace(/^at \S+ /, '')}`);
  }
}
