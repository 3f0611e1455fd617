// CI runs this sample of `npm run faults`. BELAY_TEST_SEED draws another.
import { expect, test } from 'vitest';
import { check } from './checker/check';
import { SETTINGS } from './pods';
import { foreignMetadata } from './objects';
import { eventually, testChart, TestRelease, useFlux, useWorld } from './harness';
import { SEEDED_VIOLATIONS } from './seeded/violations';
import { Violator } from './seeded/violator';
import { Random } from './random/random';
import { Observer } from './evidence';
import { describeFailure } from './report';
import { SCENARIO_NAMES } from './exhaustive/fault';
import { runExhaustiveFaults } from './exhaustive/run';

const seed = Number(process.env.BELAY_TEST_SEED ?? 1);
const world = useWorld({ settings: SETTINGS });
const flux = useFlux(world, { start: false });

test('the checker catches each violation that is seeded on the API server', async () => {
  const observer = new Observer(world);
  const from = observer.writes().length;
  const apps = await Promise.all(['ownership', 'deployer', 'finalizer'].map((app) => world.startApp(app)));
  const spec = { chart: await world.publish(await testChart()), wait: false };
  const cases = await Promise.all(
    Object.entries(SEEDED_VIOLATIONS).map(async ([guarantee, seeded]) => {
      const namespace = await world.namespace({ tenant: true });
      const metadata = { namespace, name: 'web', ...(await foreignMetadata(world, namespace)) };
      const web = await TestRelease.create(world, metadata, spec);
      await web.deployed();
      return { guarantee, seeded, web };
    }),
  );
  await Promise.all(apps.map((app) => app.stop()));

  // However slow this machine is, a repair that follows at once is too early.
  const evidence = async ({ namespace }) => ({
    ...observer.evidence(await observer.objects([namespace]), from),
    stuckAfter: 3_600_000,
  });
  for (const { guarantee, seeded, web } of cases) {
    let violations = check(await evidence(web));
    expect(violations).toEqual([]);
    for (const [message, violate] of seeded) {
      const caught = expect.objectContaining({ guarantee, message: expect.stringMatching(message) });
      expect(violations).not.toContainEqual(caught);
      await violate(new Violator(world, web));
      await eventually(async () => expect((violations = check(await evidence(web)))).toContainEqual(caught));
    }
  }

  const { writes, ...rest } = await evidence(cases[0].web);
  const withGap = { ...rest, writes: writes.filter(({ resource }) => resource !== 'secrets') };
  expect(check(withGap)).toMatchObject([{ guarantee: 'Inconclusive' }]);
});

test('a sample of the faults ends as the clean runs do', { timeout: 600_000 }, async () => {
  // Flux and a second cluster take long to start.
  const scenario = new Random(seed).pick(SCENARIO_NAMES.filter((name) => !/^(flux|remote|set)-/.test(name)));
  // A late write needs a restart and a lease of its own, so it is left to the whole run.
  const kinds = ['crash-after', 'crash-before', 'freeze', 'lose-reply'];
  const names = kinds.map((kind) => `${scenario}/${kind}`);
  const { passed, failures } = await runExhaustiveFaults(world, flux, { names, sample: seed });

  expect(failures.map(describeFailure).join('\n')).toBe('');
  expect(passed.map((name) => name.split('/')[1]).sort()).toEqual(kinds);
});
