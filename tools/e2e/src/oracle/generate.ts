import fc from 'fast-check';
import { chartOf, hook, KEEP, object, type KindName, type Manifest } from './objects';
import { REFUSED, type Scenario, type Step } from './scenario';
import type { Fields } from './snapshot';

const OBJECT_KINDS: KindName[] = [
  ...(['ConfigMap', 'Secret', 'ServiceAccount', 'Service', 'Role', 'ClusterRole', 'NetworkPolicy'] as const),
  ...(['Deployment', 'StatefulSet', 'DaemonSet', 'CronJob', 'Job'] as const),
];
const HOOK_KINDS: KindName[] = ['Job', 'Job', 'Job', 'Pod', 'ConfigMap', 'Secret', 'ServiceAccount'];
const EVENTS = ['install', 'upgrade', 'rollback', 'delete'].flatMap((name) => [`pre-${name}`, `post-${name}`]);
const POLICIES = ['before-hook-creation', 'hook-succeeded', 'hook-failed'];

/** Choices that the seed decides. */
class Dice {
  private readonly numbers: number[];

  constructor(seed: number) {
    this.numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 2000 });
  }

  below(limit: number): number {
    return (this.numbers.pop() ?? 0) % limit;
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }
}

interface Version {
  documents: Fields[];
  /** The names of the Jobs and Pods that run at each event. */
  runs: Map<string, string[]>;
}

/** Three versions of a chart, taken through a release's life. About one step in three fails, at any of its stages. */
export async function generateScenario(seed: number): Promise<Scenario> {
  const dice = new Dice(seed);
  const kinds = Array.from({ length: 6 }, () => dice.pick(OBJECT_KINDS));
  const steps: Step[] = [];
  /** The revisions that a rollback can go to. */
  const good: { to: number; version: Version }[] = [];
  const failureAmong = (names: string[]): string | undefined => (dice.oneIn(3) ? dice.pick(names) : undefined);
  const hooksOf = ({ runs }: Version, operation: string): string[] =>
    [`pre-${operation}`, operation, `post-${operation}`].flatMap((event) => runs.get(event) ?? []);

  let version: Version = { documents: [], runs: new Map() };
  for (const revision of [1, 2, 3]) {
    version = generateVersion(dice, kinds, `v${revision}`);
    const operation = good.length === 0 ? 'install' : 'upgrade';
    // A second install skips some hooks, so a failure of one of those would part the two sides.
    const mayFail = operation === 'upgrade' || revision === 1;
    const fails = mayFail ? failureAmong([...hooksOf(version, operation), 'main', REFUSED]) : undefined;
    // A Lease is applied last, so the objects before it do not race the failure.
    const refused = fails === REFUSED ? [object('Lease', fails)] : [];
    const chart = await chartOf([...version.documents, ...refused], { 'templates/NOTES.txt': '{{ .Values.note }}' });
    const labels = operation === 'upgrade' ? { labels: { [dice.pick(['team', 'tier'])]: `v${revision}` } } : {};
    steps.push({ do: operation, chart, values: dice.oneIn(3) ? {} : { note: dice.below(100) }, fails, ...labels });
    if (!fails) good.push({ to: revision, version });
    if (dice.oneIn(3)) steps.push({ do: 'test', fails: failureAmong(hooksOf(version, 'test')) });
  }
  const earlier = good.filter(({ to }) => to < 3);
  if (!dice.oneIn(4)) {
    const target = dice.pick(earlier);
    version = target.version;
    steps.push({ do: 'rollback', to: target.to, fails: failureAmong([...hooksOf(version, 'rollback'), 'main']) });
  }
  steps.push({ do: 'uninstall', fails: failureAmong(hooksOf(version, 'delete')) });
  return { steps };
}

function generateVersion(dice: Dice, kinds: readonly KindName[], mark: string): Version {
  const objects = kinds.flatMap((kind, index) => {
    const name = kind === 'ClusterRole' ? `x{{ .Release.Namespace }}-${index}` : `object-${index}`;
    const metadata = dice.pick([{}, {}, { labels: { [mark]: 'yes' } }, { namespace: '{{ .Release.Namespace }}' }]);
    // A Job's template cannot change.
    const content = kind === 'Job' || dice.oneIn(3) ? 'same' : mark;
    return dice.oneIn(3) ? [] : [object(kind, name, content, { ...metadata, ...(index === 0 && KEEP) })];
  });
  const listed = objects.splice(1, dice.below(3));
  const documents: Fields[] = [object('Deployment', 'main', mark), ...objects];
  if (listed.length > 0) documents.push({ apiVersion: 'v1', kind: 'List', items: listed });

  const runs = new Map<string, string[]>();
  for (let index = 0; index < 6; index++) {
    const { manifest, events } = generateHook(dice, index, mark);
    documents.push(manifest);
    for (const event of ['Job', 'Pod'].includes(manifest.kind) ? events : [])
      runs.set(event, [...(runs.get(event) ?? []), manifest.metadata.name]);
  }
  return { documents, runs };
}

function generateHook(dice: Dice, index: number, mark: string): { manifest: Manifest; events: string[] } {
  const kind = dice.pick(HOOK_KINDS);
  const policies = dice.oneIn(4) ? [] : POLICIES.filter(() => dice.oneIn(2));
  // Helm does not run a Job or a Pod again that is still there, so such a hook gets one event and a new name.
  const mayStay = ['Job', 'Pod'].includes(kind) && policies.length > 0 && !policies.includes('before-hook-creation');
  const events = [...new Set(Array.from({ length: mayStay ? 1 : 3 }, () => dice.pick([...EVENTS, 'test'])))];
  const name = `${dice.pick(['a', 'b'])}-hook-${index}${mayStay ? `-${mark}` : ''}`;
  const options = { weight: dice.pick([undefined, -5, 0, 2, 10]), policy: policies.join() || undefined };
  return { manifest: hook(object(kind, name, mark), events.join(), options), events };
}
