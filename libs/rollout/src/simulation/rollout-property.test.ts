import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Simulation, stateOf, type Stored } from './simulation.fixture';

const RINGS = ['canary', 'wave', 'rest'];
const SOAK = 60_000;
const STAGES = [
  { name: 'canary', selector: { matchLabels: { ring: 'canary' } }, soak: '1m', approval: 'Automatic' },
  { name: 'wave', selector: { matchLabels: { ring: 'wave' } }, soak: '0s', approval: 'Manual' },
] as const;

const WEIGHTS = {
  step: 60,
  catchUp: 10,
  succeed: 22,
  fail: 2,
  die: 1,
  suspend: 1,
  join: 1,
  edit: 1,
  tick: 5,
  approve: 3,
  restart: 1,
};
const kinds = Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array<string>(weight).fill(kind));
const actions = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(999)), {
  minLength: 50,
  maxLength: 900,
  size: 'max',
});

/** Runs the actions, and checks the rule's promises against what is truly stored, which the replicas never see. */
function run(rings: string[], maxUnavailable: number, script: [string, number][], seen: Set<string>) {
  const stageOf = ({ ring }: Stored) => RINGS.indexOf(ring);
  /** As `revision/stage`. */
  const started = new Set<string>();
  /** The members that a rollout has taken down, and that are not back, with its id. */
  const down = new Map<string, string>();

  const world = new Simulation(
    { stages: [...STAGES], maxUnavailable },
    {
      onStatus(before, { decision: { status }, truth, now }) {
        seen.add(status.phase);
        for (const [index, { startedAt }] of status.stages.entries()) {
          if (!startedAt || (before?.id === status.id && before.stages[index].startedAt)) continue;
          for (const member of truth.filter((each) => stageOf(each) < index && stateOf(each) !== 'suspended')) {
            expect({ ...member, state: stateOf(member) }).toMatchObject({
              state: 'available',
              revision: status.revision,
            });
            if (member.ring === 'canary') expect(now - member.since).toBeGreaterThanOrEqual(SOAK);
          }
          started.add(`${status.revision}/${index}`);
        }
      },
      onWrite(member, { revision, rollout }) {
        expect(started).toContain(`${revision}/${stageOf(member)}`);
        if (!['available', 'held'].includes(stateOf(member))) return;
        if (member.ring === 'wave') expect(world.approvedPlan).toBeDefined();
        down.set(member.name, rollout);
        const others = world.members.filter(({ name }) => down.has(name));
        expect(others.filter(({ name }) => down.get(name) === rollout).length).toBeLessThanOrEqual(maxUnavailable);
        // What an earlier change has taken down in a later stage must not hold a fix up, but counts in its own stage.
        expect(others.filter(({ ring }) => ring === member.ring).length).toBeLessThanOrEqual(maxUnavailable);
      },
    },
  );

  const pick = (n: number, where: (member: Stored) => boolean, change: (member: Stored) => Partial<Stored>) => {
    const candidates = world.members.filter((each) => each.state !== 'absent' && where(each));
    const member = candidates[n % candidates.length];
    if (!member) return;
    const next = change(member);
    world.change(member, next);
    if (next.state !== 'failed') down.delete(member.name);
  };
  const isUnwell = (member: Stored) => ['progressing', 'failed'].includes(stateOf(member));
  const act = {
    step: (n) => world.step(n % 2, n % 3),
    catchUp: (n) => world.step(n % 2, Infinity),
    succeed: (n) => pick(n, isUnwell, () => ({ state: 'available', since: world.now })),
    fail: (n) =>
      pick(
        n,
        ({ state }) => state !== 'held',
        () => ({ state: 'failed' }),
      ),
    die: (n) =>
      pick(
        n,
        () => true,
        ({ isDead }) => ({ isDead: !isDead, since: world.now }),
      ),
    suspend: (n) =>
      pick(
        n,
        ({ state }) => state !== 'held',
        ({ isSuspended }) => ({ isSuspended: !isSuspended, since: world.now }),
      ),
    join: (n) => world.join(RINGS[n % 3]),
    edit: (n) => world.edit(`v${n % 3}`),
    tick: () => (world.now += SOAK * 0.6),
    approve: () => (world.approvedPlan = world.status?.plan ?? world.approvedPlan),
    restart: (n) => world.restart(n % 2),
  };
  for (const ring of rings) world.join(ring);
  for (const [kind, n] of script) act[kind](n);

  // Once nothing goes wrong any more, every member gets the last revision.
  for (const member of world.members) {
    if (member.isDead || member.isSuspended)
      world.change(member, { isDead: false, isSuspended: false, since: world.now });
  }
  const isDone = () =>
    world.status?.phase === 'Finished' &&
    world.members.every(({ state, revision }) => state === 'available' && revision === world.revision);
  for (let round = 0; round < 1000 && !isDone(); round++)
    for (const kind of ['catchUp', 'succeed', 'tick', 'approve']) act[kind](round);
  expect(isDone(), JSON.stringify([world.status, world.members])).toBe(true);
}

test('through failures, joins, edits and the stale reads of two replicas, no stage starts early and maxUnavailable holds', () => {
  const seen = new Set<string>();
  const rings = fc.array(fc.constantFrom(...RINGS), { minLength: 3, maxLength: 9 });
  fc.assert(
    fc.property(rings, fc.integer({ min: 1, max: 3 }), actions, (...drawn) => run(...drawn, seen)),
    { numRuns: Number(process.env['BELAY_TEST_RUNS'] ?? 200), endOnFailure: true },
  );
  expect([...seen].sort()).toEqual(['AwaitingApproval', 'Blocked', 'Finished', 'Halted', 'Progressing', 'Soaking']);
});
