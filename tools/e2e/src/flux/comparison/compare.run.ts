import { afterAll, expect, test } from 'vitest';
import { useFlux, useWorld } from '../../harness';
import { SETTINGS } from '../stuck';
import { deleteStuck, MOMENTS, type DeletionResult, type Moment } from './deletions';
import { CAUSES } from './causes';

// npm run compare:flux. Each moment is run with no app of Belay's, and then with Belay.
const world = useWorld({ settings: SETTINGS });
const flux = useFlux(world);
const results = new Map<Moment, { alone: DeletionResult[]; helped: DeletionResult[] }>();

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

    for (const [index, { cause, hasRunDeleteHooks, ...left }] of helped.entries()) {
      expect.soft(left, cause.name).toEqual({ isGone: true, objects: [], revisions: 0 });
      if (alone[index]?.hasRunDeleteHooks) expect.soft(hasRunDeleteHooks, cause.name).toBe(true);
    }
  },
  900_000,
);

function describeResult({ isGone, objects, revisions, hasRunDeleteHooks }: DeletionResult): string {
  if (!isGone) return '**never ends**';
  if (objects.length > 0) return objects.some((name) => name === 'web') ? '**workload left**' : '**objects left**';
  if (revisions > 0) return '**revisions left**';
  return hasRunDeleteHooks ? 'uninstalled' : 'uninstalled, no hooks';
}

afterAll(() => {
  const rows = CAUSES.flatMap((cause) =>
    [...results].flatMap(([moment, { alone, helped }]) => {
      const cells = [...alone, ...helped].filter((result) => result.cause === cause).map(describeResult);
      return cells.length > 0 ? [[moment === 'before' ? cause.name : '', moment, ...cells]] : [];
    }),
  );
  const table = [['Stuck because', 'Deleted', 'Flux alone', 'With Belay'], ['---', '---', '---', '---'], ...rows];
  process.stdout.write(`\n${table.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n\n`);
});
