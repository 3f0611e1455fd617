import { describe, expect, test } from 'vitest';
import { anEnd, anEvent, aNotification, aProblem, at, aTracking, MINUTE, NOW, TENANCY, WEB } from '../fixtures';
import { afterDelivery, decide } from './decide';

const settings = { ...TENANCY, recheck: 10_000, retryMax: 60 * MINUTE };
const usable = { secretVersion: '7', receiver: { address: new URL('https://chat.example') } };

function facts({ spec = {}, status = {}, secret = usable as object, home = 'shop', ...tracking }: any = {}): any {
  return { notification: aNotification(spec, status, home), tracking: aTracking(tracking), secret, settings, now: NOW };
}

const due = aProblem({ isDue: true, isTold: false });
const api = { id: 'api', object: { ...WEB, name: 'api' } };
const retry = (offset, secretVersion = '7', failures = 1) => ({ retry: { at: at(offset), failures, secretVersion } });
const alerts = { spec: { format: 'Alertmanager' } };
const sentAt = (offset) => ({ lastDelivery: { time: at(offset) } });
const missing = { secretVersion: '', problem: 'It does not exist.' };

test.each<[string, object, string[] | number]>([
  ['nothing waits', { problems: [aProblem()] }, MINUTE],
  [
    'one message goes at a time, oldest first',
    { problems: [due], events: [anEvent({ time: at(-2000) })] },
    ['event event'],
  ],
  ['a start goes before its end', { problems: [{ ...due, end: anEnd() }] }, ['start problem']],
  [
    'an end goes by its own time',
    { problems: [aProblem({ time: at(-9000), end: anEnd() }), { ...due, ...api }] },
    ['start api'],
  ],
  ['an end', { problems: [aProblem({ end: anEnd() })] }, ['end problem']],
  [
    'a refused message goes last',
    { problems: [{ ...due, time: at(-9000), refusedAt: at(0) }], events: [anEvent()] },
    ['event event'],
  ],
  ['old news is left out', { events: [anEvent({ time: at(-61 * MINUTE) })] }, MINUTE],
  ['no Secret', { problems: [due], secret: missing }, 10_000],
  ['a retry is not due', { problems: [due], status: retry(1) }, 1],
  ['a long wait is cut short to look at the Secret', { problems: [due], status: retry(MINUTE) }, 10_000],
  ['a retry is due', { problems: [due], status: retry(0) }, ['start problem']],
  ['the Secret has changed', { problems: [due], status: retry(MINUTE, '6') }, ['start problem']],
  [
    'alerts go together',
    { ...alerts, status: sentAt(0), problems: [aProblem(api), due], events: [anEvent()] },
    ['start problem', 'event event', 'start api'],
  ],
  ['an alert that is over goes as resolved', { ...alerts, problems: [{ ...due, end: anEnd() }] }, ['end problem']],
  ['alerts were sent lately', { ...alerts, problems: [aProblem()], status: sentAt(1 - MINUTE) }, 1],
  ['alerts are sent again', { ...alerts, problems: [aProblem()], status: sentAt(-MINUTE) }, ['start problem']],
  [
    'and sooner after a failure',
    { ...alerts, problems: [aProblem()], status: { ...sentAt(0), ...retry(0) } },
    ['start problem'],
  ],
  ['no alert fires', alerts, MINUTE],
])('%s', (_, given, expected) => {
  const { items, wait } = decide(facts(given));
  expect(items.length > 0 ? items.map(({ phase, entry }) => `${phase} ${entry.id}`) : wait).toEqual(expected);
});

test.each([
  [{}, 'True Active', 'in the format Slack'],
  [{ secret: missing }, 'False InvalidSecret', missing.problem],
  [{ spec: { allNamespaces: true } }, 'False AccessDenied', 'add shop to BELAY_TRUSTED_NAMESPACES'],
  [{ spec: { allNamespaces: true }, home: 'belay-system' }, 'True Active', 'are delivered'],
  [{ status: retry(1) }, 'False DeliveryFailed', 'tries again by itself'],
  [{ isFull: true }, 'False TooManyProblems', 'belay status -A'],
])('with %j, Ready is %s', (given, expected, words) => {
  const [{ status, reason, message }] = decide(facts(given)).status.conditions;
  expect(`${status} ${reason}`).toBe(expected);
  expect(message).toContain(words);
});

test('what is left out is counted', () => {
  const { status } = decide(facts({ status: { dropped: 2 }, events: [anEvent({ time: at(-61 * MINUTE) })] }));
  expect(status).toMatchObject({ dropped: 3, observedGeneration: 1, tracking: { events: [] } });
});

describe('after a delivery', () => {
  const [start, end] = ['start', 'end'].map((phase): any => ({ phase, entry: due, end: anEnd() }));
  const delivered = (given, item) => afterDelivery(facts(given), [item], { result: 'Delivered' });
  const failed = (given, outcome = {}) =>
    afterDelivery(facts(given), [start], { result: 'Failed', error: 'No.', ...outcome });

  test.each<[string, object[], object, object[]]>([
    [
      'a start is told',
      [
        { ...due, refusedAt: at(0) },
        { ...due, ...api },
      ],
      start,
      [aProblem(), { ...due, ...api }],
    ],
    ['an end that came meanwhile still waits', [{ ...due, end: anEnd() }], start, [aProblem({ end: anEnd() })]],
    ['so does another failure', [{ ...due, id: 'next' }], start, [{ ...due, id: 'next', isTold: true }]],
    ['an end closes the problem', [aProblem({ end: anEnd() })], end, []],
    ['unless it is back', [{ ...due, id: 'next', isTold: true }], end, [{ ...due, id: 'next' }]],
    ['an event of the same type tells no problem', [due], { phase: 'event', entry: due }, [due]],
  ])('%s', (_, problems, item, expected) => {
    expect(delivered({ problems }, item).tracking.problems).toEqual(expected);
  });

  test('the status shows it, and a failure before it is over', () => {
    const events = [anEvent(), anEvent({ id: 'other' })];
    const status = delivered({ events, status: retry(0) }, { phase: 'event', entry: events[0] });
    expect(status.lastDelivery).toEqual({
      time: at(0),
      result: 'Delivered',
      type: 'release.drifted',
      isEnd: false,
      object: WEB,
    });
    expect([status.retry, status.tracking.events, status.conditions[0].reason]).toEqual([
      undefined,
      [events[1]],
      'Active',
    ]);
    expect(delivered({}, end).lastDelivery.isEnd).toBe(true);
  });

  test.each([
    [0, undefined, 1000],
    [2, undefined, 4000],
    [30, undefined, MINUTE],
    [2, 1000, 4000],
    [0, 90 * MINUTE, 90 * MINUTE],
    [0, Infinity, 24 * 60 * MINUTE],
  ])('after %i earlier failures and a Retry-After of %s, the wait is %i', (failures, retryAfter, wait) => {
    const status = failed({ status: failures ? retry(0, '7', failures) : {} }, { retryAfter });
    expect(status).toMatchObject({
      ...retry(wait, '7', failures + 1),
      lastDelivery: { result: 'Failed', error: 'No.' },
    });
  });

  test('only a message that was refused loses its place', () => {
    const given = { problems: [due], events: [anEvent()] };
    expect(failed(given).tracking).toEqual(aTracking(given));
    expect(failed(given, { isRefusal: true }).tracking).toEqual(
      aTracking({ ...given, problems: [{ ...due, refusedAt: at(0) }] }),
    );
  });
});
