import { expect, test } from 'vitest';
import { toChanges } from './changes';
import { leaseGapsOf } from './lease-gaps';

const at = (ms: number) => new Date(ms).toISOString().replace('Z', '000Z');

function write(received: number, uid: string, version: number, { verb = 'patch', status = 200, ...rest }: any = {}) {
  const metadata = { name: uid, uid, resourceVersion: String(version), creationTimestamp: at(0), ...rest.metadata };
  const reply = rest.reply ?? { metadata, spec: rest.spec };
  const times = { received: at(received), time: at(received + 1) };
  return { user: 'admin', userAgent: '', resource: 'leases', verb, status, reply, ...times } as any;
}

const told = (...writes: any[]) =>
  toChanges(writes).map(
    ({ before, after }) => `${(after ?? before)?.metadata.name} ${after?.metadata.resourceVersion ?? 'gone'}`,
  );

test('a cause stands before its effect, though its reply was logged later', () => {
  expect(told(write(2, 'effect', 8), write(1, 'cause', 7))).toEqual(['cause 7', 'effect 8']);
});

test('the writes to one object are in the order of its versions, whichever was received first', () => {
  expect(told(write(1, 'a', 8), write(2, 'a', 7))).toEqual(['a 7', 'a 8']);
});

test('a write that was refused, or that changed nothing, is no change', () => {
  expect(told(write(1, 'a', 7), write(2, 'a', 7), write(3, 'a', 8, { status: 409 }))).toEqual(['a 7']);
});

test('an object is gone when it is deleted, or when it loses its last finalizer under the old version', () => {
  const deletionTimestamp = at(2);
  expect(
    told(
      write(1, 'a', 7),
      write(2, 'a', 0, { verb: 'delete', reply: { kind: 'Status', details: { uid: 'a' } } }),
      write(3, 'b', 9, { verb: 'delete', metadata: { deletionTimestamp, finalizers: ['x'] } }),
      write(4, 'b', 9, { metadata: { deletionTimestamp } }),
    ),
  ).toEqual(['a 7', 'a gone', 'b 9', 'b gone']);
});

test('a gap lasts from one lease after a renewal until the next renewal', () => {
  const spec = { holderIdentity: 'a', leaseDurationSeconds: 4 };
  const renewals = [0, 3000, 9000].map((time, index) => write(time, 'a', index + 1, { spec }));
  expect(leaseGapsOf(toChanges(renewals)).get('a')).toEqual([
    { expired: 7000, ended: 9001, lease: 4000 },
    { expired: 13_000, ended: Infinity, lease: 4000 },
  ]);
});
