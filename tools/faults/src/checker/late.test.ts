// The checker excuses only a frozen replica's late writes to objects. These tests give it a made-up audit log.
import { API_VERSION, UNINSTALL_FINALIZER } from '@belay/api';
import { describe, expect, test } from 'vitest';
import { CHART, LEASE, Log } from './log.fixture';

const THAW = 10_000;
const FROZEN = 'deployer-frozen';

/** One replica takes the lock and stops renewing its Lease. The other replica takes the lock over, and deploys. */
function afterFreeze({ renewals = [0, THAW] } = {}): Log {
  const log = new Log();
  const metadata = { name: 'web', finalizers: [UNINSTALL_FINALIZER] };
  log.write(0, 'admin', 'releases', { apiVersion: API_VERSION, kind: 'Release', metadata, spec: { chart: CHART } });
  for (const ms of renewals) log.renew(ms, FROZEN);
  log.lock(100, FROZEN);
  log.deploy(LEASE + 1000, 1);
  return log;
}

const UNLOCKED = 'One owner: the deployer changed configmaps web without the lock';
const DIFFERS = 'Once: in the end ConfigMap web is not as revision 1 has it';

test('taking the lock from a replica whose Lease has expired is no violation', () => {
  expect(afterFreeze().violations()).toEqual([]);
});

describe('a write without the lock', () => {
  test.each([
    ['that arrives while the replica is still frozen', THAW - 1000, []],
    ['one lease after the replica has come back', THAW + LEASE, []],
    ['any later', THAW + LEASE + 1, [UNLOCKED, DIFFERS]],
  ])('%s', (_, ms, violations) => {
    const log = afterFreeze();
    log.configMap(ms, 'web', 'stale');
    expect(log.violations()).toEqual(violations);
  });

  test('is not excused for a replica that never comes back', () => {
    const log = afterFreeze({ renewals: [0] });
    log.configMap(THAW, 'web', 'stale');
    expect(log.violations()).toEqual([UNLOCKED, DIFFERS]);
  });

  test('is not excused for a replica that lost the lock while it renewed', () => {
    const log = afterFreeze({ renewals: [0, 3000, 6000, 9000] });
    log.configMap(THAW, 'web', 'stale');
    expect(log.violations()).toEqual([UNLOCKED, DIFFERS, expect.stringContaining('whose Lease had not expired')]);
  });

  test('is not excused for another app', () => {
    const log = afterFreeze();
    log.configMap(THAW, 'web', 'asked', 'belay-finalizer');
    expect(log.violations()).toEqual(['One owner: the finalizer changed configmaps web without the lock']);
  });

  test('is not excused if it changes storage', () => {
    const log = afterFreeze();
    log.revision(THAW, 1, 'deployed', FROZEN);
    expect(log.violations()).toEqual(['One owner: the deployer changed secrets v1 without the lock']);
  });
});

test.each([
  [THAW, false],
  [THAW + LEASE + 1, true],
])('an object that is in no manifest and was made at %i ms is an orphan: %s', (ms, isOrphan) => {
  const log = afterFreeze();
  log.configMap(ms, 'extra', 'stale');
  expect(log.violations().some((each) => each.startsWith('No orphan'))).toBe(isOrphan);
});

test('a late write excuses no wrong object after the next upgrade', () => {
  const log = afterFreeze();
  log.configMap(THAW, 'web', 'stale');
  log.deploy(20_000, 2);
  log.configMap(30_000, 'web', 'stale', 'admin');
  expect(log.violations()).toContain('Once: in the end ConfigMap web is not as revision 2 has it');
});
