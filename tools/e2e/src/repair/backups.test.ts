import { backUp, readHistory } from '@belay/helm';
import { Secrets } from '@belay/k8s';
import { expect, test } from 'vitest';
import { eventually, TestRelease, useWorld } from '../harness';
import { useFlux } from '../harness/flux/flux';
import { Person, STUCK } from './stuck';

const world = useWorld({ settings: { BELAY_STUCK_AFTER: '1s', BELAY_RECHECK: '500ms' } });
const flux = useFlux(world);

const backups = ({ namespace }) => world.client.list(Secrets, { labels: { 'belay.dev/release-namespace': namespace } });
const untilNoBackups = (release) => eventually(async () => expect(await backups(release)).toEqual([]));
const fix = ({ namespace }) => world.belay('doctor', '-n', namespace, '--fix', '--yes', '--older-than', '0s');

/** A backup with no owners, kept in `namespace`. */
async function backUpNewest(release, namespace: string) {
  const newest = (await readHistory(world.client, release)).at(-1)!;
  await backUp(world.client, newest, { client: world.client, namespace });
}

/** A Release that has adopted a release which the plunger had to repair. */
async function repaired(state: string, spec = {}) {
  const person = await Person.create(world);
  await STUCK[state].make(person);
  const chart = await world.chartInConfigMap(person.chart, person.namespace);
  const web = await TestRelease.create(world, person.release, { chart, adopt: true, ...spec });
  await web.deployed(STUCK[state].repaired.length + 1);
  return { person, web };
}

test("the plunger's backups go with their release, whoever uninstalls it and whenever, and not before", async () => {
  const apps = await world.startApps();
  const [deleted, orphaned, unseen, ofFlux] = await Promise.all([
    repaired('a killed install'),
    repaired('a killed upgrade', { deletion: { policy: 'Orphan' } }),
    repaired('a deployed revision that is labelled pending'),
    world.namespace().then((namespace) => flux.create({ namespace, name: 'web' })),
  ]);
  await ofFlux.deployed(1);
  await backUpNewest({ namespace: ofFlux.namespace, name: 'web' }, 'belay-system');
  await backUpNewest(deleted.person.release, deleted.person.namespace);
  await eventually(async () =>
    expect((await backups(deleted.person)).map(({ metadata }) => metadata.ownerReferences?.length)).toEqual([
      undefined,
      2,
    ]),
  );

  await orphaned.web.delete();
  await orphaned.web.gone();
  await deleted.web.delete();
  await untilNoBackups(deleted.person);
  expect(await backups(ofFlux)).toHaveLength(1);
  await ofFlux.delete();
  await untilNoBackups(ofFlux);
  expect(await backups(orphaned.person)).toHaveLength(1);
  await orphaned.person.helm('uninstall', 'web', '--no-hooks');
  await untilNoBackups(orphaned.person);

  // While the plunger is down, the release is uninstalled and another takes its name.
  await apps.plunger.stop();
  const [{ metadata }] = await backups(unseen.person);
  await unseen.web.delete();
  await unseen.web.gone();
  await eventually(() => Date.now() > Date.parse(metadata.creationTimestamp) + 1000);
  await unseen.person.deploy();
  await world.startApp('plunger');
  await untilNoBackups(unseen.person);
});

test.each(['a killed upgrade', 'a damaged only revision'])(
  "doctor's backup of %s outlasts the next deploy, and goes with a plain helm uninstall",
  async (state) => {
    const person = await Person.create(world);
    await STUCK[state].make(person);
    expect(await fix(person)).toMatchObject({ exitCode: 0 });
    await person.deploy();
    expect(await backups(person)).toHaveLength(1);

    await person.helm('uninstall', 'web', '--no-hooks');
    await untilNoBackups(person);
  },
);

test('doctor --fix deletes a backup with no owners if its release is gone, and otherwise makes it go with it', async () => {
  const [gone, live] = await Promise.all([Person.create(world), Person.create(world)]);
  for (const person of [gone, live]) {
    await person.deploy();
    await backUpNewest(person.release, person.namespace);
  }
  await gone.helm('uninstall', 'web', '--no-hooks');

  expect((await fix(gone)).stderr).toContain('Deleted the backup');
  expect(await backups(gone)).toEqual([]);
  await fix(live);
  expect(await backups(live)).toHaveLength(1);
  await live.helm('uninstall', 'web', '--no-hooks');
  await untilNoBackups(live);
});
