import { expect, test } from 'vitest';
import { decide, laterWriter } from './decide';

const desired: any = [{ name: 'releases.guard.belay.dev' }];
const live = (metadata = {}, webhooks = desired): any => ({ metadata, webhooks });
const ownedBy = (...owners: string[][]) => ({
  owner: 'guard',
  live: live({ ownerReferences: owners.map(([kind, name]) => ({ kind, name })) }),
});

test.each([
  ['is as desired', { hasLaterWriter: true, sinceLastWrite: 0 }, 'none'],
  ['has no webhooks, and needs none', { live: { metadata: {} } as any, desired: [] }, 'none'],
  ['is missing', { live: undefined }, 'write'],
  ['has other webhooks', { live: live({}, []) }, 'write'],
  ['has its owner among others', ownedBy(['Namespace', 'x'], ['ClusterRole', 'guard']), 'none'],
  ['has no owner', { owner: 'guard' }, 'write'],
  ['has only other owners', ownedBy(['Namespace', 'guard'], ['ClusterRole', 'x']), 'write'],
  ['differs, and a later replica wrote it', { live: live({}, []), hasLaterWriter: true }, 'yield'],
])('a configuration that %s is handled as listed', (_, facts, action) => {
  const base = { live: live(), desired, owner: undefined, hasLaterWriter: false, sinceLastWrite: 1000, repeats: 0 };
  expect(decide({ ...base, ...facts })).toEqual({ action });
});

test('a second write waits for the rest of a second', () => {
  const facts = { live: undefined, desired, owner: undefined, hasLaterWriter: false, sinceLastWrite: 300, repeats: 0 };
  expect(decide(facts)).toEqual({ action: 'wait', milliseconds: 700 });
});

test.each([
  [3, 1000],
  [4, 2000],
  [6, 8000],
  [5000, 300_000],
])(
  'after %i repeats of one write, the next waits %i ms, unless the configuration is missing',
  (repeats, milliseconds) => {
    const facts = { desired, owner: undefined, hasLaterWriter: false, sinceLastWrite: 0, repeats };
    expect(decide({ ...facts, live: live({}, []) })).toEqual({ action: 'wait', milliseconds });
    expect(decide({ ...facts, live: undefined })).toEqual({ action: 'wait', milliseconds: 1000 });
  },
);

test.each([
  ['2031-01-01T00:00:00Z guard-a', 'guard-a'],
  ['2030-01-01T00:00:00Z guard-b', undefined],
  ['2029-01-01T00:00:00Z guard-c', undefined],
  ['x2031-01-01T00:00:00Z guard-a', undefined],
  ['2031-01-01T00:00:00Z guard-a and more', undefined],
  [undefined, undefined],
])('the annotation %s names the later writer %s', (value, writer) => {
  const annotations = value && { 'belay.dev/registered-by': value };
  expect(laterWriter(live({ annotations }), '2030-01-01T00:00:00Z guard-b')).toBe(writer);
});
