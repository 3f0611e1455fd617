import type { AppName } from '@belay/api';
import { Random } from '../random';

/** Three Releases may name each Helm release. */
export interface Target {
  release: string;
  name: string;
}

export interface Inputs {
  version: string;
  /** The object that its values add. */
  extra: string;
}

export type Deed = Target &
  (
    | ({ do: 'create'; chart: string; adopt: boolean; policy: string } & Inputs)
    | ({ do: 'edit' | 'replace' } & Inputs)
    | { do: 'suspend' | 'resume' | 'label' | 'delete' }
  );

export type Blow =
  /** `kill` is SIGKILL, after which helm gets SIGTERM. `crash` takes its helm too. */
  | { do: 'kill' | 'crash' | 'freeze'; app: AppName; replica: number }
  | { do: 'restart the API server' | 'stop NATS' | 'start NATS' | 'wipe NATS' };

/** `pause` is in milliseconds, before the step. */
export type Step = (Deed | Blow) & { pause: number };

export const CHARTS = ['app', 'other'];
export const VERSIONS = ['1.0.0', '2.0.0'];

/** The same seed and size give the same steps. How they fall among Belay's own is up to the machine. */
export function writeScript(seed: number, size: number, apps: readonly AppName[]): Step[] {
  const random = new Random(seed);
  const deeds = writeDeeds(random, size);
  const per = (deeds: number): null[] => Array<null>(Math.ceil(size / deeds)).fill(null);
  // Those that run helm are struck most.
  const victims = [...apps, ...(['deployer', 'deployer', 'finalizer'] as const)];
  const strikes = (['kill', 'crash', 'freeze'] as const).flatMap((blow) =>
    per(30).map((): Blow[] => [{ do: blow, app: random.pick(victims), replica: random.below(2) }]),
  );
  const outages = [
    ...per(150).map((): Blow[] => [{ do: 'restart the API server' }]),
    ...per(150).map((): Blow[] => [{ do: 'stop NATS' }, { do: 'start NATS' }]),
    [{ do: 'wipe NATS' } as const],
  ];

  const placed: { place: number; step: Deed | Blow }[] = deeds.map((step, place) => ({ place, step }));
  for (const blows of [...strikes, ...outages]) {
    const first = random.below(size);
    placed.push(...blows.map((step, index) => ({ place: first + index * (size / 10), step })));
  }
  // Often no pause at all, so that a step lands in the middle of what the one before has started.
  const pause = (): number => (random.chance(50) ? 0 : random.below(600));
  return placed.sort((a, b) => a.place - b.place).map(({ step }) => ({ ...step, pause: pause() }));
}

function writeDeeds(random: Random, size: number): Deed[] {
  const releases = Array.from({ length: Math.min(8, Math.ceil(size / 15)) }, (_, index) => `web${index}`);
  const existing = new Set<string>();
  return Array.from({ length: size }, (): Deed => {
    const release = random.pick(releases);
    const target = { release, name: `${release}-${random.pick(['a', 'b', 'c'])}` };
    // Few, so that inputs often come back, and an heir often has the owner's.
    const inputs = { version: random.pick(VERSIONS), extra: `${release}-${random.pick(['x', 'y'])}` };
    if (!existing.has(target.name)) {
      existing.add(target.name);
      const [chart, policy] = [random.chance(75) ? 'app' : 'other', random.chance(95) ? 'Uninstall' : 'Orphan'];
      return { do: 'create', ...target, ...inputs, chart, policy, adopt: random.chance(50) };
    }
    if (random.chance(45)) {
      existing.delete(target.name);
      return { do: 'delete', ...target };
    }
    if (random.chance(65)) return { do: random.chance(75) ? 'edit' : 'replace', ...target, ...inputs };
    return { do: random.pick(['suspend', 'resume', 'label'] as const), ...target };
  });
}
