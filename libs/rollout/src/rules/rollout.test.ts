import { describe, expect, test } from 'vitest';
import type { Member } from './member';
import { maxUnavailableOf } from './places';
import { decide, got, inShort, joiner, MINUTE, NOW, old, STARTED, unstamped, type Scene } from './rollout.fixture';

type Row = [claim: string, members: Member[], scene: Scene, decision: string];
const check = (rows: Row[]) =>
  test.each(rows)('%s', (_, members, scene, decision) => expect(inShort(decide(members, scene))).toBe(decision));

const FINISHED = { started: 2, good: ['new', 'new'], status: { phase: 'Finished' } } as const;
const EDITED = { started: 2, good: ['old', 'old'], status: { revision: 'old', phase: 'Finished' } } as const;
const MANUAL = { prod: { approval: 'Manual' } };
const SOAK = { canary: { soak: '10m' } };
const PROD = { started: 2 };
const SHARED = { isShared: true };
const halting = (...failed: string[]) => ({ status: { phase: 'Halted', failed } }) as const;
const since = (minutes: number) => ({ availableSince: NOW - minutes * MINUTE });
const first = (minutes: number) => ({ firstAvailable: { at: NOW - minutes * MINUTE, timeout: 5 * MINUTE } });

// prettier-ignore
describe('stages', () => check([
  ['a new rollout holds every member', [joiner('c'), joiner('p')], { status: null }, 'anew Progressing canary for=c create=c@new(held),p@new(held) live'],
  ['a held member gets a place in its turn', [old('c', 'held'), old('p', 'held')], {}, 'Progressing canary for=c places=c#2 update=c'],
  ['an edit starts from the first', [old('p'), old('c')], EDITED, 'anew Progressing canary for=c places=c#2 update=c live'],
  ['so does a renamed stage', [got('c'), old('p')], { status: { stages: [{ name: 'first' }, { name: 'prod' }] } }, 'anew Progressing prod for=p places=p#2 update=p live'],
  ['so does a new label that changes one member', [got('c'), got('p'), old('q')], FINISHED, 'anew Progressing prod for=q places=q#2 update=q live'],
  ['but not if that member is dead', [got('c'), old('p', 'blocked')], FINISHED, 'Finished'],
  ['the next waits while the canary deploys', [got('c', 'progressing'), old('p')], { places: ['c'] }, 'Progressing canary for=c places=c#1'],
  ['the next starts when the canary is available', [got('c'), old('p')], { places: ['c'] }, 'Progressing prod for=p places=p#2 update=p live'],
  ['an empty one is passed', [old('p')], EDITED, 'anew Progressing prod for=p places=p#2 update=p live'],
  ['a pinned member takes no part', [got('c'), old('cc', 'pinned'), got('p')], PROD, 'Finished live'],
  ['a member without labels stays in the stage of its stamp', [got('x', 'blocked', { labels: undefined, stamp: { stage: 'canary' } }), old('p')], {}, 'Blocked canary for=x'],
  ['and in none if that is unknown', [got('c'), got('p'), unstamped(old('x', 'blocked', { labels: undefined }))], PROD, 'Finished live'],
  ['a stage goes on though an earlier one is unwell again', [got('c', 'waiting'), old('p')], PROD, 'Progressing prod for=c,p places=p#2 update=p'],
  ['a rollout finishes only on a live read', [got('c'), got('p')], { ...PROD, good: ['new', 'new'] }, 'Finished live'],
  ['a finished rollout stays so when a member fails', [got('c', 'failed'), got('p')], FINISHED, 'Finished'],
  ['a suspended owner starts no stage', [got('c'), old('p')], { isSuspended: true }, 'Suspended prod live'],
  ['and writes nothing in the one that runs', [old('c'), old('cc'), joiner('p')], { isSuspended: true, places: ['c'], max: 2 }, 'Suspended canary for=c,cc places=c#1'],
]));

// prettier-ignore
describe('failures', () => check([
  ['one halts the rollout, and keeps its place', [got('c', 'failed'), old('cc')], { places: ['c'], max: 2 }, 'Halted canary for=c failed=c places=c#1 live'],
  ['the halt is at the last stage that started', [got('c', 'failed'), old('p')], PROD, 'Halted prod for=c failed=c live'],
  ['or at the first, if none has', [got('c', 'failed')], { started: 0 }, 'Halted canary for=c failed=c live'],
  ['a rollback of the change is one', [got('c', 'rolled back'), got('cc')], {}, 'Halted canary for=c failed=c live'],
  ['a rollback from before the change is none', [got('c', 'rolled back', { stamp: { excuse: 'rolled back' } }), got('cc'), got('p')], {}, 'Finished live'],
  ['a retry does not end the halt', [got('c', 'progressing'), old('cc')], halting('c'), 'Halted canary for=c failed=c'],
  ['nor does a suspension', [got('c', 'suspended'), got('cc')], halting('c'), 'Halted canary for=c failed=c'],
  ['a recovery does', [got('c'), old('cc')], halting('c'), 'Progressing canary for=cc places=cc#2 update=cc live'],
  ['a fix starts again from the first stage', [old('c'), old('p', 'failed')], { ...PROD, status: { revision: 'bad', failed: ['p'] } }, 'anew Progressing canary for=c places=c#2 update=c live'],
  ['the failures of another revision are forgotten', [got('c', 'progressing')], { status: { revision: 'bad', failed: ['c'] } }, 'anew Progressing canary for=c live'],
  ['a new label that changes the failed member lets it try again', [got('c', 'failed', { isUpdated: false })], halting('c'), 'Progressing canary for=c places=c#2 update=c live'],
  ['going back is not halted by a member that never left', [got('c', 'failed', { stamp: { rollout: 'earlier' } })], { good: ['new'] }, 'Blocked canary for=c'],
  ['but by one that went back', [got('c', 'failed')], { good: ['new'] }, 'Halted canary for=c failed=c live'],
  ['a failure outlasts a change of the stages', [got('c', 'failed', { stamp: { rollout: 'earlier' } })], {}, 'Halted canary for=c failed=c live'],
  ['a member that the change left as it was halts nothing', [got('c', 'failed', { stamp: { revision: 'old' } })], {}, 'Blocked canary for=c'],
  ['nor does one without a stamp', [unstamped(got('c', 'failed'))], {}, 'Blocked canary for=c'],
]));

// prettier-ignore
describe('members that cannot take the change', () => check([
  ['a dead one gives up its place', [got('c', 'blocked'), old('cc')], { places: ['c'] }, 'Progressing canary for=cc places=cc#2 update=cc live'],
  ['a dead one gets none', [old('c', 'blocked'), old('cc')], {}, 'Progressing canary for=cc places=cc#2 update=cc'],
  ['a dead one keeps the next stage from starting', [old('c', 'blocked'), got('cc'), old('p')], { good: ['new', 'old'] }, 'Blocked canary for=c'],
  ['a suspended one gets the template without a place', [old('c', 'suspended'), old('cc')], {}, 'Progressing canary for=cc places=cc#2 update=c,cc'],
  ['so does one that is rolled back, which is excused', [old('c', 'rolled back'), old('cc')], {}, 'Progressing canary for=cc places=cc#2 update=c(rolled back),cc'],
  ['a suspended one holds up no stage', [got('c', 'suspended'), got('cc'), old('p')], {}, 'Progressing prod for=p places=p#2 update=p live'],
  ['unless none is left to try the change', [got('c', 'suspended'), old('p')], {}, 'Blocked canary for=c'],
  ['one that waits keeps its place', [got('c', 'waiting'), old('cc')], { places: ['c'] }, 'Progressing canary for=c,cc places=c#1'],
]));

// prettier-ignore
describe('maxUnavailable', () => check([
  ['so many get a place, by name', [old('c3'), old('c2'), old('c1')], { max: 2 }, 'Progressing canary for=c1,c2,c3 places=c1#2,c2#2 update=c1,c2'],
  ['a place that is free goes to the next', [old('c1'), got('c2', 'progressing'), got('c3'), old('c4')], { max: 2, places: ['c2', 'c3'] }, 'Progressing canary for=c1,c2,c4 places=c1#2,c2#1 update=c1'],
  ['a place whose write did not land is used again', [old('c1'), old('c2')], { places: ['c1'] }, 'Progressing canary for=c1,c2 places=c1#1 update=c1'],
  ['also if there is no stamp', [unstamped(old('c1')), old('c2')], { places: ['c1'] }, 'Progressing canary for=c1,c2 places=c1#1 update=c1'],
  ['a member that is down for another reason counts', [got('c1', 'progressing'), old('c2')], {}, 'Progressing canary for=c1,c2'],
  ['one that scales up does not', [got('c1', 'scaling'), old('c2')], {}, 'Progressing canary for=c1,c2 places=c2#2 update=c2'],
  ['nor does one in a later stage', [old('c'), old('p', 'failed')], {}, 'Progressing canary for=c places=c#2 update=c'],
  ['those that are down go first', [old('c1'), old('c2', 'failed'), old('c3', 'progressing')], {}, 'Progressing canary for=c1,c2,c3 places=c2#2 update=c2 live'],
  ['and wait for a place too', [got('c1', 'progressing'), old('c2', 'failed')], { places: ['c1'] }, 'Progressing canary for=c1,c2 places=c1#1'],
  ['what they leave goes to the others', [old('c1', 'failed'), old('c2'), old('c3')], { max: 2 }, 'Progressing canary for=c1,c2,c3 places=c1#2,c2#2 update=c1,c2 live'],
  ['a lower limit takes no place back, and gives none', [got('c1', 'progressing'), got('c2', 'progressing'), old('c3'), old('c4'), old('c5', 'failed'), old('c6', 'failed')], { places: ['c1', 'c2'] }, 'Progressing canary for=c1,c2,c3,c4,c5,c6 places=c1#1,c2#1'],
  ['the place of a member that left is taken only on a live read', [old('c2')], { places: ['c1'] }, 'Progressing canary for=c2 places=c2#2 update=c2 live'],
  ['so is that of a Release that was deleted', [joiner('c1'), old('c2')], { places: ['c1'] }, 'Progressing canary for=c1,c2 places=c2#2 update=c2 create=c1@new live'],
  ['an unused place outlasts its rollout, with a new ticket', [old('c1'), old('c2')], { places: ['c2'], status: { revision: 'bad' } }, 'anew Progressing canary for=c1,c2 places=c2#2 update=c2 live'],
  ['in a later stage it holds up no canary, and is not written', [old('c'), old('p')], { ...PROD, places: ['p'], status: { revision: 'bad' } }, 'anew Progressing canary for=c places=c#2,p#2 update=c live'],
  ['unless the write only stamps it, which a slow write then loses to', [old('c'), old('p', 'available', { isUpdated: true })], { ...PROD, places: ['p'], status: { revision: 'bad' } }, 'anew Progressing canary for=c places=c#2,p#2 update=p,c live'],
  ['a used place ends with its rollout', [got('c', 'progressing')], { places: ['c'], status: { revision: 'bad' } }, 'anew Progressing canary for=c live'],
  ['a place in a later stage ends once its member is stamped', [got('c', 'progressing'), got('p')], { places: ['p'] }, 'Progressing canary for=c'],
]));

// prettier-ignore
describe('soaks', () => {
  check([
    ['a soak frees the place', [got('c', 'available', since(1)), old('cc')], { ...SOAK, places: ['c'] }, 'Progressing canary for=cc places=cc#2 update=cc'],
    ['the next stage waits for it, though the clock has come round', [got('c', 'available', since(10)), old('p')], SOAK, 'Soaking canary for=c'],
    ['and starts a second later, since times are rounded down', [got('c', 'available', since(10)), old('p')], { ...SOAK, now: NOW + 1000 }, 'Progressing prod for=p places=p#2 update=p live'],
    ['a dead member is not named as soaking', [got('c', 'available', since(1)), old('cc', 'blocked')], SOAK, 'Soaking canary for=c'],
    ['a scale-up starts it again', [got('c', 'available', { ...since(1), ...first(24) }), old('p')], SOAK, 'Soaking canary for=c'],
    ['but not for ever', [got('c', 'scaling', first(25)), old('p')], { ...SOAK, places: ['c'] }, 'Progressing prod for=p places=p#2 update=p live'],
    ['a member that is ready for the first time is waited for', [got('c', 'progressing', first(50)), old('p')], SOAK, 'Progressing canary for=c'],
    ['without a soak, a scale-up is waited for until the timeout', [got('c', 'scaling', first(4)), old('p')], { places: ['c'] }, 'Soaking canary for=c places=c#1'],
    ['after which it frees its place, on a cached read too', [got('c', 'scaling', first(5)), old('cc')], { places: ['c'] }, 'Progressing canary for=cc places=cc#2 update=cc'],
  ]);

  test.each<[string, Member[], number]>([
    ['with the last member', [got('c1', 'available', since(1)), got('c2', 'available', since(5))], 9 * MINUTE + 1000],
    ['after twice its length and a timeout of scaling', [got('c', 'scaling', first(5))], 20 * MINUTE],
  ])('it ends %s', (_, members, wait) => expect(decide(members, SOAK).soakEndsAt).toBe(NOW + wait));

  test('scaling from before the stage started does not count', () =>
    expect(decide([got('c', 'scaling', first(500))], { ...SOAK, started: 0 }).soakEndsAt).toBe(NOW + 25 * MINUTE));
});

// prettier-ignore
describe('approvals', () => {
  const plan = decide([got('c'), old('p')], MANUAL).status.plan;
  const asked = { ...MANUAL, good: ['new', 'old'], status: { plan } };
  check([
    ['a stage asks for one when its turn has come', [got('c'), old('p'), got('q')], MANUAL, 'AwaitingApproval prod live'],
    ['another plan starts nothing', [got('c'), old('p')], { ...asked, approvedPlan: 'other' }, 'AwaitingApproval prod'],
    ['its plan starts it', [got('c'), old('p')], { ...asked, approvedPlan: plan }, 'Progressing prod for=p places=p#2 update=p live'],
    ['it lasts for the stage', [got('c'), old('p')], { ...MANUAL, ...PROD, isApproved: true }, 'Progressing prod for=p places=p#2 update=p'],
    ['and not for the next change', [got('c'), old('p')], { ...MANUAL, ...EDITED, isApproved: true, approvedPlan: plan }, 'anew AwaitingApproval prod live'],
    ['a stage with nothing to change needs none', [got('c'), got('p')], MANUAL, 'Finished live'],
    ['but asks once it has something', [got('c'), old('p')], { ...MANUAL, ...PROD }, 'AwaitingApproval prod live'],
    ['so does the first stage', [old('c')], { canary: { approval: 'Manual' } }, 'AwaitingApproval canary live'],
    ['a joiner needs none in a stage that has started', [got('c'), joiner('p')], { ...MANUAL, ...PROD }, 'Progressing prod for=p create=p@new live'],
    ['and one in a stage that has not', [got('c'), joiner('p')], asked, 'AwaitingApproval prod create=p@old live'],
  ]);

  test('the status remembers it, and each stage has its own plan', () => {
    expect(decide([got('c'), old('p')], { ...asked, approvedPlan: plan }).status.stages[1].isApproved).toBe(true);
    expect(decide([old('c')], { canary: { approval: 'Manual' } }).status.plan).not.toBe(plan);
    expect(plan).toMatch(/^\w{12}$/);
  });
});

// prettier-ignore
describe('a member that joins', () => check([
  ['gets what its stage has', [joiner('c'), joiner('p')], {}, 'Progressing canary for=c create=c@new,p@old live'],
  ['does not get a change that has failed', [got('c', 'failed'), joiner('cc')], halting('c'), 'Halted canary for=c failed=c create=cc@old live'],
  ['needs no live read after the rollout', [got('c'), joiner('p')], FINISHED, 'Finished create=p@new'],
  ['gets in a new stage what the last one has', [old('c'), joiner('p')], { status: { stages: [{ name: 'canary', revision: 'a' }, { name: 'b', revision: 'b' }, { name: 'c', revision: 'c' }] } }, 'anew Progressing canary for=c places=c#2 update=c create=p@c live'],
]));

// prettier-ignore
describe('members that belong to others', () => check([
  ['a new one is never held', [joiner('c')], { ...SHARED, status: null }, 'anew Progressing canary for=c create=c@new live'],
  ['one that was broken before is excused', [old('c', 'failed'), unstamped(old('c2', 'failed')), old('c3')], { ...SHARED, max: 3 }, 'Progressing canary for=c,c2,c3 places=c#2,c2#2,c3#2 update=c(failed),c2(failed),c3 live'],
  ['one that an earlier change broke is not', [old('c', 'failed', { stamp: { revision: 'bad' } })], SHARED, 'Progressing canary for=c places=c#2 update=c live'],
  ['unless it was excused then', [old('c', 'failed', { stamp: { revision: 'bad', excuse: 'failed' } })], SHARED, 'Progressing canary for=c places=c#2 update=c(failed) live'],
  ['an excused one holds up nobody', [got('c', 'failed', { stamp: { excuse: 'failed' } }), old('p')], SHARED, 'Progressing prod for=p places=p#2 update=p live'],
  ['an excused one is waited for while it deploys', [got('c', 'progressing', { stamp: { excuse: 'progressing' } }), old('p')], SHARED, 'Progressing canary for=c'],
  ['one that waits for its owner holds up nobody', [got('c', 'waiting'), old('p')], SHARED, 'Progressing prod for=p places=p#2 update=p live'],
  ['once it has the change', [old('c', 'waiting'), old('p')], SHARED, 'Progressing canary for=c places=c#2 update=c'],
  ['one that the change breaks halts it', [got('c', 'failed'), old('p')], SHARED, 'Halted canary for=c failed=c live'],
  ['until it is suspended', [got('c', 'suspended'), old('p')], { ...SHARED, ...halting('c') }, 'Progressing prod for=p places=p#2 update=p live'],
  ['a broken one without a stamp is in the way', [unstamped(got('c', 'failed'))], SHARED, 'Blocked canary for=c'],
]));

// prettier-ignore
test.each<[string, Member[], string]>([
  ['when all have passed', [got('c'), got('cc')], 'new'],
  ['when it is empty', [], 'new'],
  ['when one has passed and the rest are dead', [got('c'), old('cc', 'blocked')], 'new'],
  ['not while one is left', [got('c'), old('cc', 'blocked'), old('ccc')], 'old'],
  ['not if none has tried it', [old('c', 'blocked')], 'old'],
])('a revision is good in a stage %s', (_, members, good) =>
  expect(decide([...members, old('p')]).status.stages[0].revision).toBe(good));

test('a revision is good at the moment at which the soak of the only live member ends', () => {
  const members = [got('c', 'available', since(10)), old('cc', 'blocked')];
  expect(decide(members, { ...SOAK, now: NOW + 1000 }).status.stages[0].revision).toBe('new');
});

test('the status counts each stage, and a write says which rollout and place it is of', () => {
  const [due, absent] = [old('c2'), joiner('p')];
  const { status, update, create } = decide([got('c1'), due, old('c3', 'blocked'), absent], { good: ['old'] });
  expect(status).toStrictEqual({
    id: 'id',
    revision: 'new',
    phase: 'Progressing',
    stages: [
      { name: 'canary', startedAt: STARTED, revision: 'old', members: 3, updated: 1, ready: 2 },
      { name: 'prod', members: 1, updated: 0, ready: 0 },
    ],
    updating: [{ name: 'c2', ticket: '2' }],
  });
  const stamp = { revision: 'new', rollout: 'id' };
  expect(update).toStrictEqual([{ member: due, stamp: { ...stamp, stage: 'canary', ticket: '2' } }]);
  expect(create).toStrictEqual([{ member: absent, stamp: { ...stamp, stage: 'prod' }, isHeld: true }]);
  expect(decide([absent], SHARED).create[0].stamp.excuse).toBe('failed');
  expect(decide([got('c')]).status).not.toHaveProperty('updating');
});

test('the status names at most 100 failures', () =>
  expect(decide(Array.from({ length: 101 }, (_, n) => got(`c${n}`, 'failed'))).status.failed).toHaveLength(100));

test.each([
  [undefined, 11, 2],
  ['50%', 5, 2],
  ['0%', 5, 1],
  [3, 5, 3],
  ['100%', 1000, 100],
])('maxUnavailable %s of %i members is %i', (maxUnavailable, members, count) =>
  expect(maxUnavailableOf(maxUnavailable === undefined ? undefined : { maxUnavailable }, members)).toBe(count),
);
