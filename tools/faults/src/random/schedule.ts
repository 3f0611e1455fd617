import type { AppName } from '@belay/api';
import { Random } from './random';

/** A Release, and the Helm release that it names. Up to three Releases name each Helm release. */
export interface ActionTarget {
  release: string;
  name: string;
}

export interface ActionInputs {
  version: string;
  /** The name of the object that the values add. */
  extra: string;
}

export type UserAction = ActionTarget &
  (
    | ({ do: 'create'; chart: string; adopt: boolean; policy: string } & ActionInputs)
    | ({ do: 'edit' | 'replace' } & ActionInputs)
    | { do: 'suspend' | 'resume' | 'label' | 'delete' }
  );

export type RandomFault =
  | { do: 'crash' | 'freeze'; app: AppName; replica: number }
  | { do: 'restart the API server' | 'stop NATS' | 'start NATS' | 'wipe NATS' };

/** `pause` is in milliseconds, before the step. */
export type ScheduledStep = (UserAction | RandomFault) & { pause: number };

export const CHARTS = ['app', 'other'];
export const VERSIONS = ['1.0.0', '2.0.0'];

/** The same seed and size give the same steps. How they interleave with Belay's writes depends on the machine. */
export function drawSchedule(seed: number, size: number, apps: readonly AppName[]): ScheduledStep[] {
  const random = new Random(seed);
  const actions = drawActions(random, size);
  const per = (actions: number): null[] => Array<null>(Math.ceil(size / actions)).fill(null);
  // The apps that change releases get most of the faults.
  const victims = [...apps, ...(['deployer', 'deployer', 'finalizer'] as const)];
  const appFaults = (['crash', 'crash', 'freeze'] as const).flatMap((fault) =>
    per(30).map((): RandomFault[] => [{ do: fault, app: random.pick(victims), replica: random.below(2) }]),
  );
  const outages = [
    ...per(150).map((): RandomFault[] => [{ do: 'restart the API server' }]),
    ...per(150).map((): RandomFault[] => [{ do: 'stop NATS' }, { do: 'start NATS' }]),
    [{ do: 'wipe NATS' } as const],
  ];

  const placed: { place: number; step: UserAction | RandomFault }[] = actions.map((step, place) => ({ place, step }));
  for (const faults of [...appFaults, ...outages]) {
    const first = random.below(size);
    placed.push(...faults.map((step, index) => ({ place: first + index * (size / 10), step })));
  }
  // Half of the steps have no pause, so that they land in the middle of what the step before has started.
  const pause = (): number => (random.chance(50) ? 0 : random.below(600));
  return placed.sort((a, b) => a.place - b.place).map(({ step }) => ({ ...step, pause: pause() }));
}

function drawActions(random: Random, size: number): UserAction[] {
  const releases = Array.from({ length: Math.min(8, Math.ceil(size / 15)) }, (_, index) => `web${index}`);
  const existing = new Set<string>();
  return Array.from({ length: size }, (): UserAction => {
    const release = random.pick(releases);
    const target = { release, name: `${release}-${random.pick(['a', 'b', 'c'])}` };
    // There are few inputs, so that they often come back and a successor often has the same ones as the owner.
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
