import { Ownerships, Releases, STORAGE_LABEL, type AppName, type OwnershipSpec, type Release } from '@belay/api';
import {
  amendRevision,
  packRelease,
  readHistory,
  readRelease,
  storageKey,
  type Revision,
  type RevisionStatus,
} from '@belay/helm';
import { Leases, microTime, Secrets, type Client, type Edit, type Key, type KubeObject } from '@belay/k8s';
import { ownerHashOf, withSpec } from '@belay/releases';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { Jobs } from '../evidence';
import { eventually, TestRelease, type AuditedWrite, type TestManifest, type World } from '../harness';

/** Violates the guarantees on a deployed Release, with the apps' own credentials. */
export class Violator {
  constructor(
    readonly world: World,
    readonly web: TestRelease,
  ) {}

  /** Creates a second Release for the same Helm release. */
  async rival(): Promise<TestRelease> {
    const { spec } = await this.web.get();
    const metadata = { namespace: this.web.namespace, name: 'rival' };
    return TestRelease.create(this.world, metadata, { ...spec, releaseName: 'web' });
  }

  /** Returns a client of that app which impersonates the tenant, as the app does when it deploys. */
  async tenantClient(app: AppName): Promise<Client> {
    return (await this.world.clientOf(app)).as(`system:serviceaccount:${this.web.namespace}:default`);
  }

  /** Makes an object, or an existing one, part of the release. */
  make({ metadata, ...manifest }: TestManifest): Promise<KubeObject> {
    const { namespace, name } = this.web.storage;
    const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace };
    const where = manifest.kind === 'Namespace' ? {} : { namespace };
    return this.world.apply({ ...manifest, metadata: { ...metadata, ...where, annotations } });
  }

  async record(app: AppName, change: Partial<OwnershipSpec>): Promise<void> {
    const record = found(await this.web.record());
    await (await this.world.clientOf(app)).patch(Ownerships, record, (live) => withSpec(live, change));
  }

  lock(app: AppName): Promise<void> {
    const lock = { replica: `${app}-seeded`, operation: 'upgrade', since: new Date().toISOString() } as const;
    return this.record(app, { lock });
  }

  async renewLease(app: AppName): Promise<void> {
    const name = `${app}-seeded`;
    const spec = { holderIdentity: name, leaseDurationSeconds: 3600, renewTime: microTime(Date.now()) };
    await (await this.world.clientOf(app)).create(Leases, { metadata: { namespace: BELAY_NAMESPACE, name }, spec });
  }

  async newest(): Promise<Revision> {
    return found((await readHistory(this.world.client, this.web.storage)).at(-1));
  }

  /** Sets the status of the newest revision, as the administrator unless an app is named. */
  async mark(status: RevisionStatus, app?: AppName): Promise<void> {
    await amendRevision(app ? await this.tenantClient(app) : this.world.client, await this.newest(), { status });
  }

  /** Stores the newest revision again, as a pending upgrade. */
  async beginUpgrade({ replica = 'deployer-seeded', payload = '' } = {}): Promise<void> {
    const { release, number } = await this.newest();
    const {
      metadata,
      type,
      data: stored,
    } = found(await this.world.client.get(Secrets, storageKey({ release, number })));
    const data = payload ? { release: payload } : stored;
    const labels = {
      ...metadata.labels,
      status: 'pending-upgrade',
      version: String(number + 1),
      [STORAGE_LABEL.revision]: String(number + 1),
      [STORAGE_LABEL.replica]: replica,
      [STORAGE_LABEL.owner]: ownerHashOf({ kind: Releases.kind, namespace: this.web.namespace, name: this.web.name }),
    };
    const key = storageKey({ release, number: number + 1 });
    await (await this.tenantClient('deployer')).create(Secrets, { metadata: { ...key, labels }, type, data });
  }

  /** Stores the newest revision again, with the description that marks a rollback. */
  async beginRollback(): Promise<void> {
    const stored = found(await readRelease(this.world.client, await this.newest()));
    const info = { ...stored.info, description: 'Rollback to 1' };
    await this.beginUpgrade({ payload: await packRelease({ ...stored, info }) });
  }

  /** Stores the newest revision again as an upgrade, with other values. */
  async beginUpgradeWith(values: object): Promise<void> {
    const stored = found(await readRelease(this.world.client, await this.newest()));
    const [info, json] = [
      { ...stored.info, description: '' },
      { ...stored.json, config: JSON.stringify(values) },
    ];
    await this.beginUpgrade({ payload: await packRelease({ ...stored, info, json }) });
  }

  /** Creates the Job of a hook as the deployer. */
  async startHook(event: string): Promise<void> {
    const metadata = { ...this.hookKey(event), annotations: { 'helm.sh/hook': event } };
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'hook', image: 'hook' }] } };
    await (await this.tenantClient('deployer')).create(Jobs, { metadata, spec: { template } });
  }

  async hookSucceeded(event: string): Promise<void> {
    await eventually(async () =>
      JSON.stringify(await this.world.client.get(Jobs, this.hookKey(event))).includes('"Complete"'),
    );
  }

  async deleteHook(event: string): Promise<void> {
    await (await this.tenantClient('deployer')).delete(Jobs, this.hookKey(event));
  }

  private hookKey(event: string): Key {
    return { namespace: this.web.namespace, name: `${this.web.name}-${event}` };
  }

  /** Waits until the audit log has the Release's last write, so that what follows is plainly later. */
  async logged(): Promise<void> {
    const { resourceVersion } = (await this.web.get()).metadata;
    const isLast = ({ reply }: AuditedWrite): boolean => JSON.stringify(reply).includes(`"${resourceVersion}"`);
    await eventually(() => this.world.writes({ resource: 'releases', where: isLast }).length > 0);
  }

  /** Edits a Release as the finalizer manager. */
  async edit(release: TestRelease, change: Edit<Release>): Promise<void> {
    await (await this.world.clientOf('finalizer')).patch(Releases, await release.get(), change);
  }
}

function found<T>(thing: T | undefined): T {
  if (thing === undefined) throw new Error('An object that the seeded violation needs does not exist.');
  return thing;
}
