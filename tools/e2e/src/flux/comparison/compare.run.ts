import { afterAll, expect, test } from 'vitest';
import { useFlux, useWorld } from '../../harness';
import { SETTINGS } from '../scenes';
import { deleteStuck, MOMENTS, type Ending, type Moment } from './deletions';
import { WAYS } from './ways';

// npm run compare:flux. Each moment is run with no app of Belay's, and then with Belay.
const world = useWorld({ settings: SETTINGS });
const flux = useFlux(world);
const results = new Map<Moment, { alone: Ending[]; helped: Ending[] }>();

test.each(MOMENTS)(
  'deleted %s the repair, Belay leaves nothing, and does no worse than Flux alone',
  async (moment) => {
    const alone = await deleteStuck(world, flux, moment);
    await flux.removeAll();
    const proxy = await world.startProxy('plunger');
    const others = (['ownership', 'finalizer', 'metadata-guard'] as const).map((app) => world.startApp(app));
    await Promise.all([world.startApp('plunger', { proxy }), ...others]);
    const helped = await deleteStuck(world, flux, moment, proxy);
    results.set(moment, { alone, helped });

    for (const [index, { way, hasRunDeleteHooks, ...left }] of helped.entries()) {
      expect.soft(left, way.name).toEqual({ isGone: true, objects: [], revisions: 0 });
      if (alone[index]?.hasRunDeleteHooks) expect.soft(hasRunDeleteHooks, way.name).toBe(true);
    }
  },
  900_000,
);

function describeEnding({ isGone, objects, revisions, hasRunDeleteHooks }: Ending): string {
  if (!isGone) return '**never ends**';
  if (objects.length > 0) return objects.some((name) => name === 'web') ? '**workload left**' : '**objects left**';
  if (revisions > 0) return '**revisions left**';
  return hasRunDeleteHooks ? 'uninstalled' : 'uninstalled, no hooks';
}

afterAll(() => {
  const rows = WAYS.flatMap((way) =>
    [...results].flatMap(([moment, { alone, helped }]) => {
      const cells = [...alone, ...helped].filter((ending) => ending.way === way).map(describeEnding);
      return cells.length > 0 ? [[moment === 'before' ? way.name : '', moment, ...cells]] : [];
    }),
  );
  const table = [['Stuck because', 'Deleted', 'Flux alone', 'With Belay'], ['---', '---', '---', '---'], ...rows];
  process.stdout.write(`\n${table.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n\n`);
});
