import { UNINSTALL_FINALIZER } from '@belay/api';
import { isTerminating, removeFinalizer } from '@belay/k8s';
import { Apps, wantedBy, type ReconcileContext } from './apps';
import { Cluster, type Wish } from './cluster';
import { Judge } from './judge';
import type { Rules } from './rules';

export const NAMES = ['a', 'b', 'c'];
/** Two replicas of each app, whose passes overlap freely. */
export const SLOTS = ['ownership', 'ownership', 'deployer', 'deployer', 'finalizer', 'finalizer', 'abandoned'] as const;

export type Step =
  | { do: 'create'; name: string; wish: Wish }
  | { do: 'edit'; name: string; value: number }
  | { do: 'delete' | 'strip finalizer'; name: string }
  /** Goes on with the slot's pass for some requests, or starts one. A pass that is left standing goes stale. */
  | { do: 'run'; slot: number; name: string; requests: number; cached: string[] }
  | { do: 'crash'; slot: number }
  /** Lets every app finish what it is doing and make one whole pass over everything. */
  | { do: 'round' }
  | { do: 'lose record' | 'delete CRD' };

const ROUNDS_TO_SETTLE = 40;

/** Plays the steps, lets Belay come to rest, and throws at the first broken guarantee. */
export function simulate(steps: readonly Step[], rules: Rules): void {
  const cluster = new Cluster();
  const judge = new Judge(cluster);
  const apps = new Apps(cluster, rules, judge);
  const passes: (ReconcileContext | undefined)[] = [];
  const starts = SLOTS.map(() => 0);
  const replicaOf = (slot: number): string => `${SLOTS[slot]}-${slot}-${starts[slot]}`;

  function begin(slot: number, name: string, cached: string[]): ReconcileContext {
    const app = SLOTS[slot];
    if (app === 'deployer' || app === 'finalizer') return apps[app](replicaOf(slot), name);
    return app === 'ownership' ? apps.ownership(cached) : apps.abandoned(replicaOf(slot));
  }

  function run(slot: number, name: string, requests: number, cached = NAMES): void {
    const pass = (passes[slot] ??= begin(slot, name, cached));
    for (let left = requests; left > 0 && passes[slot]; left--) if (pass.next().done) passes[slot] = undefined;
  }

  function round(): void {
    for (const slot of SLOTS.keys()) if (passes[slot]) run(slot, '', Infinity);
    for (const slot of SLOTS.keys()) for (const name of NAMES) run(slot, name, Infinity);
    apps.plunger();
  }

  function play(step: Step): void {
    const release = 'name' in step ? cluster.releases.get(step.name) : undefined;
    switch (step.do) {
      case 'create':
        if (!release && !cluster.crd.isTerminating) cluster.createRelease(step.name, step.wish);
        return;
      case 'edit':
        if (!release || isTerminating(release)) return;
        return cluster.patchRelease(release, ({ metadata, spec, status }) => ({
          metadata: { ...metadata, generation: (metadata.generation ?? 0) + 1 },
          spec: { ...spec, values: { value: step.value } },
          status,
        }));
      case 'delete':
        if (!release) return;
        judge.userDeletes(release);
        return cluster.deleteRelease(release);
      case 'strip finalizer':
        return release && cluster.patchRelease(release, (live) => removeFinalizer(live, UNINSTALL_FINALIZER));
      case 'run':
        return run(step.slot, step.name, step.requests, step.cached);
      case 'crash':
        cluster.deadReplicas.add(replicaOf(step.slot));
        judge.helmEnds(replicaOf(step.slot));
        passes[step.slot] = undefined;
        starts[step.slot] = (starts[step.slot] ?? 0) + 1;
        return;
      case 'round':
        return round();
      case 'lose record':
        // A lock that is lost is a matter of stopping helm in time, which a model without clocks cannot judge.
        if (!cluster.liveLock(cluster.record) && cluster.swapRecord(cluster.record, undefined)) judge.recordIsLost();
        return;
      case 'delete CRD':
        cluster.crd.isTerminating = true;
        return cluster.releases.forEach((each) => cluster.deleteRelease(each));
    }
  }

  for (const step of steps) {
    play(step);
    if (cluster.crd.isTerminating && cluster.releases.size === 0) {
      cluster.crd = { uid: `crd-${cluster.version}`, isTerminating: false };
    }
  }
  for (let rounds = 0, before = -1; before !== cluster.version; rounds++) {
    if (rounds > ROUNDS_TO_SETTLE) throw new Error('Belay never comes to rest');
    before = cluster.version;
    round();
  }
  judge.atRest((release) => wantedBy(release).digest);
}
