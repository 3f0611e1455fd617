// CI's share of `npm run faults`. BELAY_TEST_SEED draws another.
import { expect, test } from 'vitest';
import { check } from './checker/check';
import { SETTINGS } from './crew';
import { foreignMetadata } from './foreign';
import { eventually, testChart, TestRelease, useFlux, useWorld } from './harness';
import { PLANTS } from './plants/plants';
import { Rogue } from './plants/rogue';
import { Random } from './random';
import { evidenceOf, readObjects } from './record';
import { describeFailure } from './report';
import { storm } from './storm/storm';
import { SCENARIO_NAMES } from './sweep/fault';
import { sweep } from './sweep/sweep';

const seed = Number(process.env.BELAY_TEST_SEED ?? 1);
const world = useWorld({ settings: SETTINGS });
const flux = useFlux(world, { start: false });

test('the checker catches each violation that is planted on the API server', async () => {
  const from = world.plane.writes().length;
  const apps = await Promise.all(['ownership', 'deployer', 'finalizer'].map((app) => world.startApp(app)));
  const spec = { chart: await world.publish(await testChart()), wait: false };
  const scenes = await Promise.all(
    Object.entries(PLANTS).map(async ([guarantee, plants]) => {
      const namespace = await world.namespace({ tenant: true });
      const metadata = { namespace, name: 'web', ...(await foreignMetadata(world, namespace)) };
      const web = await TestRelease.create(world, metadata, spec);
      await web.deployed();
      return { guarantee, plants, web };
    }),
  );
  await Promise.all(apps.map((app) => app.stop()));

  // However slow this machine is, a repair that follows at once is too early.
  const evidence = async ({ namespace }) => ({
    ...evidenceOf(world, await readObjects(world, [namespace]), from),
    stuckAfter: 3_600_000,
  });
  for (const { guarantee, plants, web } of scenes) {
    let violations = check(await evidence(web));
    expect(violations).toEqual([]);
    for (const [says, plant] of plants) {
      const caught = expect.objectContaining({ guarantee, message: expect.stringMatching(says) });
      expect(violations).not.toContainEqual(caught);
      await plant(new Rogue(world, web));
      await eventually(async () => expect((violations = check(await evidence(web)))).toContainEqual(caught));
    }
  }

  const { writes, ...rest } = await evidence(scenes[0].web);
  const withGap = { ...rest, writes: writes.filter(({ resource }) => resource !== 'secrets') };
  expect(check(withGap)).toMatchObject([{ guarantee: 'No verdict' }]);
});

test('a sample of the faults ends as the clean runs do', { timeout: 600_000 }, async () => {
  // Beside Flux Belay runs no helm, so there would be none to kill.
  const names = [new Random(seed).pick(SCENARIO_NAMES.filter((name) => !name.startsWith('flux-')))];
  const { passed, failures } = await sweep(world, flux, { names, sample: seed });

  expect(failures.map(describeFailure).join('\n')).toBe('');
  const kinds = passed.map((name) => name.split('/')[1]);
  expect(kinds.sort()).toEqual(['crash-after', 'crash-before', 'freeze', 'kill-helm', 'lose-reply']);
});

test('a short storm breaks no guarantee', { timeout: 600_000 }, async () => {
  const { reach, failure } = await storm(world, { seed, size: 20 });

  expect(failure && describeFailure(failure)).toBeUndefined();
  expect(reach['successful revisions']).toBeGreaterThan(0);
});
