// The checker excuses only a frozen replica's late writes to objects. These tests give it a made-up audit log.
import { gzipSync } from 'node:zlib';
import { API_VERSION, STORAGE_LABEL, UNINSTALL_FINALIZER } from '@belay/api';
import { ownerHashOf } from '@belay/releases';
import { describe, expect, test } from 'vitest';
import { check } from './check';

const LEASE = 4000;
const THAW = 10_000;
const [FROZEN, OTHER] = ['deployer-frozen', 'deployer-other'];
const OWNER = { kind: 'Release', namespace: 'shop', name: 'web', uid: 'releases/web' };
const CHART = { repository: 'https://charts.example.com', name: 'app', version: '1.0.0' };

class Log {
  private readonly writes: any[] = [];
  private readonly objects = new Map<string, any>();

  write(ms: number, user: string, resource: string, { metadata, ...rest }: any): void {
    const time = new Date(ms).toISOString();
    const uid = `${resource}/${metadata.name}`;
    const resourceVersion = String(this.writes.length + 1);
    const reply = {
      ...rest,
      metadata: { namespace: 'shop', uid, resourceVersion, creationTimestamp: time, ...metadata },
    };
    this.writes.push({ user, userAgent: '', verb: 'patch', resource, status: 200, reply, received: time, time });
    this.objects.set(uid, { resource, object: reply });
  }

  renew(ms: number, name: string): void {
    const spec = { holderIdentity: name, leaseDurationSeconds: LEASE / 1000 };
    this.write(ms, 'belay-deployer', 'leases', { metadata: { name }, spec });
  }

  /** Frees the lock if no replica is given. */
  lock(ms: number, replica?: string): void {
    const lock = replica && { replica, operation: 'install', since: new Date(ms).toISOString() };
    const release = { cluster: 'local', namespace: 'shop', name: 'web' };
    const spec = { release, owner: OWNER, phase: 'Owned', access: {}, lock };
    this.write(ms, 'belay-deployer', 'ownerships', { metadata: { name: 'shop.web' }, spec });
  }

  revision(ms: number, number: number, status: string, replica: string): void {
    const manifest = JSON.stringify({ kind: 'ConfigMap', metadata: { name: 'web' }, data: { of: 'asked' } });
    const payload = gzipSync(JSON.stringify({ chart: { metadata: CHART }, manifest }));
    const madeBy = {
      [STORAGE_LABEL.owner]: ownerHashOf(OWNER),
      [STORAGE_LABEL.replica]: replica,
      [STORAGE_LABEL.revision]: String(number),
    };
    const labels = { owner: 'helm', name: 'web', version: String(number), status, ...madeBy };
    const data = { release: btoa(payload.toString('base64')) };
    this.write(ms, 'belay-deployer', 'secrets', { metadata: { name: `v${number}`, labels }, data });
  }

  configMap(ms: number, name: string, of: string, user = 'belay-deployer'): void {
    const annotations = { 'meta.helm.sh/release-name': 'web', 'meta.helm.sh/release-namespace': 'shop' };
    this.write(ms, user, 'configmaps', { kind: 'ConfigMap', metadata: { name, annotations }, data: { of } });
  }

  /** Logs a whole upgrade under the lock, within five milliseconds. */
  deploy(ms: number, number: number): void {
    this.lock(ms, OTHER);
    if (number > 1) this.revision(ms + 1, number - 1, 'superseded', OTHER);
    this.revision(ms + 2, number, 'pending-upgrade', OTHER);
    this.configMap(ms + 3, 'web', 'asked');
    this.revision(ms + 4, number, 'deployed', OTHER);
    this.lock(ms + 5);
  }

  violations(): string[] {
    const found = check({ writes: this.writes, objects: [...this.objects.values()], stuckAfter: 2000 });
    return found.map(({ guarantee, message }) => `${guarantee}: ${message.replace(/^at \S+ /, '')}`);
  }
}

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
