import { healthyCondition, statusFor } from '@belay/releases';
import { expect, test } from 'vitest';
import { describeFinding, healthEvent, invalidSpec, judge, notSeenYet, subjectOf } from './decide';

const START = Date.parse('2030-01-01T00:00:00Z');
const WEB = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' };
const WATCH = { verb: 'watch', group: 'apps', resource: 'deployments', namespace: 'shop' };
const FINDINGS = {
  well: [],
  waiting: [{ ref: WEB, state: 'waiting', why: '1 of 2 Pods are ready' }],
  failed: [{ ref: WEB, state: 'failed', why: 'it has passed its progress deadline' }],
  missing: [{ ref: WEB, state: 'missing' }],
  denied: [{ ref: WEB, state: 'denied', permission: WATCH }],
  unreadable: [{ ref: WEB, state: 'unreadable', why: '503 ServiceUnavailable' }],
};
const claim = { ownerHash: 'me', owner: { uid: 'u' }, access: { user: 'system:serviceaccount:shop:belay' } };
const revisionOf = (number, status = 'deployed') => ({
  number,
  status,
  uid: `uid-${number}`,
  labels: { 'belay.dev/owner': 'me', 'belay.dev/revision': String(number) },
});
const fresh = { metadata: { namespace: 'shop', generation: 1 }, spec: { timeout: '2m' }, status: { conditions: [] } };
const suspended = { ...fresh, spec: { ...fresh.spec, suspend: true } };
const recordAt = (revision) => ({ spec: { owner: { uid: 'u' }, inventory: { revision, objects: [WEB] } } });

/** Takes one step a minute, and says of each what `Healthy` is, since which minute, and which event it calls for. */
function follow(steps: string): string[] {
  let [release, number] = [fresh, 1];
  return steps.split(' ').map((step, minute) => {
    const now = START + minute * 60_000;
    if (step.startsWith('new-')) number++;
    const pending = ['rollout', 'superseded'].includes(step) ? [revisionOf(number + 1, 'pending-upgrade')] : [];
    const history = [revisionOf(number, step === 'superseded' ? step : 'deployed'), ...pending];
    const spec = { ...release.spec, suspend: step === 'suspended' };
    const accessError = step === 'unreachable' ? {} : undefined;
    const facts = { release: { ...release, spec }, claim, history, record: recordAt(number), accessError, now };
    const subject = subjectOf(facts);
    const what = step.replace('new-', '');
    const update =
      subject.type !== 'judge'
        ? subject.update
        : what === 'unseen'
          ? notSeenYet(release, subject.revision)
          : judge(facts, subject.revision, FINDINGS[what]);
    const event = healthEvent(release, update);
    release = {
      ...release,
      status: statusFor(release, { state: 'ready', reason: 'Deployed', message: '', ...update }, now),
    };
    const { status, reason, lastTransitionTime } = healthyCondition(release);
    const since = (Date.parse(lastTransitionTime) - START) / 60_000;
    return [status, reason, since, ...(event ? [event.type] : [])].join(' ');
  });
}

test.each([
  ['a scale-up is no event', 'well waiting well', ['True Healthy 0', 'Unknown Progressing 1', 'True Healthy 2']],
  [
    'an object gets as long as in a rollout',
    'waiting waiting waiting waiting well',
    [
      'Unknown Progressing 0',
      'Unknown Progressing 0',
      'False WorkloadNotReady 2 release.degraded',
      'False WorkloadNotReady 2',
      'True Healthy 4 release.recovered',
    ],
  ],
  [
    'a missing object counts at once, and one that is made again has not recovered until it is ready',
    'missing waiting failed well',
    [
      'False ObjectMissing 0 release.degraded',
      'False WorkloadNotReady 0',
      'False WorkloadFailed 0',
      'True Healthy 3 release.recovered',
    ],
  ],
  [
    'a new revision starts the time again',
    'well well new-well',
    ['True Healthy 0', 'True Healthy 0', 'True Healthy 2'],
  ],
  [
    'a restart keeps the verdict, and a new revision does not inherit it',
    'well unseen new-unseen',
    ['True Healthy 0', 'True Healthy 0', 'Unknown Progressing 2'],
  ],
  [
    'a new revision has its own time to get ready',
    'waiting waiting new-waiting',
    ['Unknown Progressing 0', 'Unknown Progressing 0', 'Unknown Progressing 0'],
  ],
  [
    'a rollout that is tried again and again does not stop the clock',
    'well rollout waiting rollout waiting',
    [
      'True Healthy 0',
      'Unknown Progressing 1',
      'Unknown Progressing 1',
      'Unknown Progressing 1',
      'False WorkloadNotReady 4 release.degraded',
    ],
  ],
  [
    'the rollout that fixes a workload recovers it',
    'failed rollout new-well',
    ['False WorkloadFailed 0 release.degraded', 'False WorkloadFailed 0', 'True Healthy 2 release.recovered'],
  ],
  [
    'a new revision is unhealthy like the one before until it is seen to be well',
    'failed new-unseen waiting well',
    [
      'False WorkloadFailed 0 release.degraded',
      'False WorkloadFailed 0',
      'False WorkloadNotReady 0',
      'True Healthy 3 release.recovered',
    ],
  ],
  [
    'losing sight of a workload neither recovers nor degrades it',
    'missing suspended denied unreadable unreachable missing suspended well',
    [
      'False ObjectMissing 0 release.degraded',
      'Unknown Suspended 1',
      'Unknown AccessDenied 1',
      'Unknown Unreadable 1',
      'Unknown Unreadable 1',
      'False ObjectMissing 5',
      'Unknown Suspended 6',
      'True Healthy 7 release.recovered',
    ],
  ],
])('%s', (_, steps, expected) => {
  expect(follow(steps)).toEqual(expected);
});

test('what is known to be wrong is not hidden by what cannot be read', () => {
  const other = { ...WEB, name: 'api' };
  const findings = [...FINDINGS.denied, { ...FINDINGS.waiting[0], ref: other }, { ref: WEB, state: 'missing' }];
  const { health, healthy } = judge({ release: fresh, claim, now: START }, revisionOf(1), findings);
  expect(healthy.message).toBe(
    'Deployment shop/web does not exist, Deployment shop/api is not ready (1 of 2 Pods are ready).',
  );
  expect(health.objects).toEqual([{ ...WEB, missing: true }, other]);
});

test.each([
  ['a first install that has failed', { history: [revisionOf(1, 'failed')] }, 'stop'],
  ['a claimant in the queue', { record: { spec: { owner: { uid: 'other' } } } }, 'stop'],
  ['a release that Flux drives', { fluxOwner: {} }, 'stop'],
  ['a record that is lost', { record: undefined }, 'wait'],
  ['a revision that the inventory does not cover', { history: [revisionOf(2)] }, 'wait'],
  ['an upgrade that may prune', { lock: { operation: 'upgrade' } }, 'wait'],
  ['a record that has no inventory', { record: { spec: { owner: { uid: 'u' } } } }, 'wait'],
  ['a pending upgrade', { history: [revisionOf(1), revisionOf(2, 'pending-upgrade')] }, 'wait'],
  [
    'an upgrade before its last write',
    { history: [revisionOf(1, 'superseded'), revisionOf(2, 'pending-upgrade')] },
    'wait',
  ],
  [
    'an older revision left pending',
    { history: [revisionOf(1, 'pending-install'), revisionOf(2)], record: recordAt(2) },
    'judge',
  ],
  ['a suspended Release', { release: suspended }, 'stop'],
  ['a cluster that is away', { accessError: {} }, 'stop'],
  ['a test', { lock: { operation: 'test' } }, 'judge'],
  ['a failed upgrade', { history: [revisionOf(1), revisionOf(2, 'failed')] }, 'judge'],
])('whether the objects are judged with %s', (_, facts, type) => {
  expect(subjectOf({ release: fresh, claim, history: [revisionOf(1)], record: recordAt(1), ...facts }).type).toBe(type);
});

const judged = (findings) => judge({ release: fresh, claim, now: START }, revisionOf(1), findings);
const well = judged([]);
const healthy = {
  ...fresh,
  status: statusFor(fresh, { state: 'ready', reason: 'Deployed', message: '', ...well }, START),
};
const unjudged = (facts) =>
  subjectOf({ release: healthy, claim, history: [revisionOf(1)], record: recordAt(1), ...facts }).update;

// prettier-ignore
test.each([
  ['all is well', well, 'The objects of revision 1 are healthy.'],
  ['an object is not ready yet', judged(FINDINGS.waiting), 'Waiting for Deployment shop/web.'],
  ['one has failed', judged(FINDINGS.failed), 'Deployment shop/web has failed (it has passed its progress deadline).'],
  ['one cannot be read', judged(FINDINGS.unreadable), 'Deployment shop/web cannot be read (503 ServiceUnavailable).'],
  ['the cluster is away', unjudged({ accessError: {} }), 'The condition Ready says why.'],
  ['the Release is suspended', unjudged({ release: suspended }), 'suspended Release is not followed.'],
  ['an upgrade runs', unjudged({ history: [revisionOf(1), revisionOf(2, 'pending-upgrade')] }), 'A new revision is being deployed.'],
  ['someone has removed the condition', notSeenYet({ ...healthy, status: { ...healthy.status, conditions: [] } }, revisionOf(1)), 'yet to see the objects of revision 1.'],
])('what the condition says when %s', (_, update, words) => {
  expect(update.healthy.message).toContain(words);
});

test('an object that may not be read is described with the permission that it needs', () => {
  expect(describeFinding(FINDINGS.denied[0])).toBe(
    "Deployment shop/web cannot be read (the Release's identity may not watch deployments)",
  );
});

const LIST = { ...WATCH, verb: 'list' };

test.each([
  ['one is missing', [WATCH], undefined],
  ['two objects need the same one', [WATCH, { ...WATCH }], undefined],
  ['two are missing', [WATCH, LIST], [WATCH, LIST]],
])('the permissions that the cause lists when %s', (_, missing, permissions) => {
  const denied = missing.map((permission) => ({ ref: WEB, state: 'denied', permission }));
  const { cause } = judged([...FINDINGS.waiting, ...denied]).health;
  expect([cause.permission, cause.permissions]).toEqual([WATCH, permissions]);
});

test('the status lists no more than 20 objects', () => {
  const findings = Array.from({ length: 21 }, (_, n) => ({ ref: { ...WEB, name: `web-${n}` }, state: 'missing' }));
  expect(judged(findings).health.objects).toHaveLength(20);
});

test('an invalid spec leaves the health of the revision unknown, and says why', () => {
  expect(invalidSpec(healthy, revisionOf(1), 'It is broken.')).toEqual({
    health: { revision: 1, revisionUid: 'uid-1', cause: { type: 'InvalidSpec' } },
    healthy: { status: 'Unknown', reason: 'InvalidSpec', message: 'It is broken.' },
  });
});

test('a workload that an upgrade has fixed recovers, though for a moment no revision is deployed', () => {
  expect(follow('failed rollout superseded new-well').slice(2)).toEqual([
    'False WorkloadFailed 0',
    'True Healthy 3 release.recovered',
  ]);
});
