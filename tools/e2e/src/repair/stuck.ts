import { amendRevision, readHistory, storageKey } from '@belay/helm';
import { ConfigMaps, Secrets, type Key, type Secret } from '@belay/k8s';
import { testChart, type HelmVersion, type PackagedChart, type TestCluster } from '../harness';
import { historyOf } from '../harness/releases';
import { TestObject } from '../harness/test-object';
import { serveKind } from '../k8s/widgets';

export const HOOKS = ['post-install', 'pre-upgrade', 'pre-rollback', 'pre-delete'];

/** A person with the helm CLI, and their release `web`. */
export class Person {
  readonly release: Required<Key>;
  private readonly file: string;

  private constructor(
    private readonly cluster: TestCluster,
    readonly namespace: string,
    readonly chart: PackagedChart,
    private readonly version: HelmVersion,
  ) {
    this.release = { namespace, name: 'web' };
    this.file = cluster.chartFile(chart);
  }

  /** The release is in a new namespace, unless one is given. */
  static async create(
    cluster: Omit<TestCluster, 'stop'>,
    version: HelmVersion = 4,
    namespace?: string,
  ): Promise<Person> {
    const chart = await testChart({ hooks: HOOKS });
    return new Person(cluster as TestCluster, namespace ?? (await cluster.namespace({ tenant: true })), chart, version);
  }

  /** `CHART` stands for the chart. */
  helm(...args: string[]): ReturnType<TestCluster['run']> {
    const words = args.map((word) => (word === 'CHART' ? this.file : word));
    return this.cluster.run(`helm${this.version}`, [...words, '-n', this.namespace]);
  }

  /** Deploys quickly: with no hooks, and without fetching the cluster's schemas. */
  async deploy(values: object = {}): Promise<void> {
    const set = Object.entries(values).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`);
    await this.helm('upgrade', '--install', 'web', 'CHART', '--no-hooks', '--disable-openapi-validation', ...set);
  }

  /** Runs helm as far as a hook, and kills it there. */
  async interrupt(hook: string, ...args: string[]): Promise<void> {
    const hold = this.cluster.workloads.hold({ namespace: this.namespace, hook });
    const run = this.helm(...args);
    await Promise.race([hold.arrived, run]);
    run.kill('SIGKILL');
    await run.catch(() => undefined);
    hold.release();
  }

  /** An upgrade is presumed dead and overtaken, and then finishes after all. */
  async finishLate(): Promise<void> {
    const { client, workloads } = this.cluster;
    const hold = workloads.hold({ namespace: this.namespace, hook: 'pre-upgrade' });
    const late = this.helm('upgrade', 'web', 'CHART', '--set=by=late');
    await Promise.race([hold.arrived, late]);
    const pending = (await readHistory(client, this.release)).at(-1);
    if (pending) await amendRevision(client, pending, { status: 'failed' });
    await this.deploy({ by: 'next' });
    hold.release();
    await late;
  }

  async secret(number: number): Promise<Secret | undefined> {
    return this.cluster.client.get(Secrets, storageKey({ release: this.release, number }));
  }

  editSecret(number: number, body: object): Promise<void> {
    return new TestObject(this.cluster.client, Secrets, storageKey({ release: this.release, number })).patch(body);
  }

  relabel(number: number, status: string): Promise<void> {
    return this.editSecret(number, { metadata: { labels: { status } } });
  }

  /** Cuts the payload short, and leaves the labels looking healthy. */
  async damage(number: number): Promise<void> {
    const release = (await this.secret(number))?.data?.release?.slice(0, 160);
    await this.editSecret(number, { data: { release } });
  }

  history(): Promise<string[]> {
    return historyOf(this.cluster.client, this.release);
  }

  /** The uids of the objects that a repair must keep: the chart's ConfigMap, and the Widget if there is one. */
  async uids(): Promise<(string | undefined)[]> {
    const { client } = this.cluster;
    const widgets = await client.discover(`${this.group}/v2`, 'Widget');
    const objects = [
      await client.get(ConfigMaps, this.release),
      ...(widgets ? [await client.get(widgets, this.release)] : []),
    ];
    return objects.map((object) => object?.metadata.uid);
  }

  private get group(): string {
    return `${this.namespace}.example.com`;
  }

  /** An object of a kind that only this namespace uses. */
  object(kind: string, version: string): object {
    return { apiVersion: `${this.group}/${version}`, kind, metadata: { name: 'web' }, spec: { size: 1 } };
  }

  /** Serves the kind in exactly these of its versions, v1 and v2. */
  async serve(kind: string, served: string[]): Promise<void> {
    const { cluster, group, namespace } = this;
    const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { namespace, name: 'own-kinds' } };
    await cluster.apply({ ...rbac, kind: 'Role', rules: [{ apiGroups: [group], resources: ['*'], verbs: ['*'] }] });
    await cluster.apply({
      ...rbac,
      kind: 'RoleBinding',
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'own-kinds' },
      subjects: [{ kind: 'ServiceAccount', namespace, name: 'default' }],
    });
    await serveKind(cluster, group, kind, served);
  }
}

export interface StuckState {
  make: (person: Person) => Promise<void>;
  /** What `helm upgrade --install` answers, if it refuses. */
  helmSays?: RegExp;
  cause: RegExp;
  reason: string;
  /** The history just after the repair. */
  repaired: string[];
  followUp: 'install' | 'upgrade';
  /** The history once a Release has adopted it, where the engine gets by without a repair. */
  withoutRepair?: string[];
  /** The values for the deploy that follows the repair. */
  values?: (person: Person) => object;
}

const IN_PROGRESS = /another operation \(install\/upgrade\/rollback\) is in progress/;

async function interruptUpgrade(person: Person): Promise<void> {
  await person.deploy();
  await person.interrupt('pre-upgrade', 'upgrade', 'web', 'CHART', '--disable-openapi-validation');
}

/** Every state of Helm's storage that blocks an upgrade, made the way that it arises. */
export const STUCK: Record<string, StuckState> = {
  'a killed install': {
    make: (person) => person.interrupt('post-install', 'install', 'web', 'CHART', '--disable-openapi-validation'),
    helmSays: IN_PROGRESS,
    cause: /Revision 1 is pending-install: .* post-install hook Job web-post-install/,
    reason: 'MarkedFailed',
    repaired: ['1 failed'],
    followUp: 'install',
  },
  'a killed upgrade': {
    make: interruptUpgrade,
    helmSays: IN_PROGRESS,
    cause: /Revision 2 is pending-upgrade: .* pre-upgrade hook Job web-pre-upgrade/,
    reason: 'MarkedFailed',
    repaired: ['1 deployed', '2 failed'],
    followUp: 'upgrade',
  },
  'a killed rollback': {
    async make(person) {
      await person.deploy();
      await person.interrupt('pre-rollback', 'rollback', 'web', '1');
    },
    helmSays: IN_PROGRESS,
    cause: /Revision 2 is pending-rollback/,
    reason: 'MarkedFailed',
    repaired: ['1 deployed', '2 failed'],
    followUp: 'upgrade',
  },
  'a killed uninstall': {
    async make(person) {
      await person.deploy();
      await person.deploy();
      await person.interrupt('pre-delete', 'uninstall', 'web');
    },
    helmSays: /has no deployed releases/,
    cause: /Revision 2 is uninstalling: .* pre-delete hook Job web-pre-delete/,
    reason: 'MarkedFailed',
    repaired: ['1 superseded', '2 failed'],
    followUp: 'upgrade',
  },
  'a killed upgrade whose label alone was changed': {
    async make(person) {
      await interruptUpgrade(person);
      await person.relabel(2, 'failed');
    },
    helmSays: IN_PROGRESS,
    cause: /Revision 2 is pending-upgrade: .* Its label says failed/,
    withoutRepair: ['1 superseded', '2 failed', '3 deployed'],
    reason: 'MarkedFailed',
    repaired: ['1 deployed', '2 failed'],
    followUp: 'upgrade',
  },
  'a deployed revision that is labelled pending': {
    async make(person) {
      await person.deploy();
      await person.relabel(1, 'pending-upgrade');
    },
    cause: /Revision 1 is deployed, but its label says pending-upgrade/,
    reason: 'Relabelled',
    repaired: ['1 deployed'],
    followUp: 'upgrade',
  },
  'a damaged newest revision': {
    async make(person) {
      await person.deploy();
      await person.deploy();
      await person.damage(2);
    },
    helmSays: /already exists/,
    cause: /Helm cannot read revision 2: its gzip stream is damaged/,
    withoutRepair: ['1 superseded', '2 superseded', '3 deployed'],
    reason: 'RevisionDeleted',
    repaired: ['1 superseded'],
    followUp: 'upgrade',
  },
  'a damaged only revision': {
    async make(person) {
      await person.deploy();
      await person.damage(1);
    },
    helmSays: /no revision for release|already exists/,
    cause: /Helm cannot read revision 1/,
    withoutRepair: ['1 superseded', '2 deployed'],
    reason: 'RevisionDeleted',
    repaired: [],
    followUp: 'install',
  },
  'an upgrade that finished late': {
    async make(person) {
      await person.deploy();
      await person.finishLate();
    },
    cause: /Revisions 2 and 3 are both deployed/,
    reason: 'MarkedSuperseded',
    repaired: ['1 superseded', '2 superseded', '3 deployed'],
    followUp: 'upgrade',
  },
  'a manifest that names removed APIs': {
    async make(person) {
      await person.serve('Widget', ['v1', 'v2']);
      await person.serve('Gadget', ['v1']);
      await person.deploy({ objects: [person.object('Widget', 'v1'), person.object('Gadget', 'v1')] });
      await person.serve('Widget', ['v2']);
      await person.serve('Gadget', []);
    },
    helmSays: /unable to build kubernetes objects from current release manifest/,
    cause: /Revision 1 names Gadget in \S+\/v1, Widget in \S+\/v1, which the cluster no longer serves/,
    withoutRepair: ['1 superseded', '2 deployed'],
    reason: 'ManifestUpdated',
    repaired: ['1 deployed'],
    followUp: 'upgrade',
    values: (person) => ({ objects: [person.object('Widget', 'v2')] }),
  },
};
