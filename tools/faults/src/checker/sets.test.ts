// These tests give the checker a made-up audit log of a set with the clusters `canary` and `edge`.
import { gzipSync } from 'node:zlib';
import { SET_LABEL } from '@belay/api';
import { expect, test } from 'vitest';
import { check } from './check';

const CHART = { repository: 'https://charts.example.com', name: 'app', version: '1.0.0' };
const DELETED = { deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: ['example.com/hold'] };

const set = (metadata = {}) => {
  const rollout = { stages: [{ name: 'canary', selector: {} }] };
  const spec = { clusters: { selector: {} }, template: { spec: { chart: CHART } }, rollout };
  return ['admin', 'releasesets', { metadata: { name: 'web', ...metadata }, spec }];
};

const member = (cluster: string, v: number, metadata = {}, more = {}) => {
  const labels = { [SET_LABEL.set]: 'web', [SET_LABEL.cluster]: cluster };
  const spec = { chart: CHART, releaseName: cluster, values: { v }, ...more };
  return ['belay-fleet', 'releases', { metadata: { name: `web.${cluster}`, labels, ...metadata }, spec }];
};

const revision = (name: string, v: number, status: string) => {
  const payload = { chart: { metadata: CHART }, config: { v }, manifest: '' };
  const release = btoa(gzipSync(JSON.stringify(payload)).toString('base64'));
  const labels = { owner: 'helm', name, version: String(v), status };
  return ['admin', 'secrets', { metadata: { name: `${name}.v${v}`, labels }, data: { release } }];
};

function broken(...steps: any[][]): string[] {
  const start = [set(), member('canary', 1), revision('canary', 1, 'deployed'), member('edge', 1)];
  const writes: any[] = [...start, ...steps].map(([user, resource, { metadata, ...rest }]: any, index) => {
    const time = new Date(index * 1000).toISOString();
    const identity = { namespace: 'shop', uid: `${resource}/${metadata.name}`, resourceVersion: String(index + 1) };
    const reply = { ...rest, metadata: { ...identity, creationTimestamp: time, ...metadata } };
    return { user, userAgent: '', verb: 'patch', resource, status: 200, reply, received: time, time };
  });
  const objects = new Map(writes.map(({ resource, reply }) => [reply.metadata.uid, { resource, object: reply }]));
  const violations = check({ writes, objects: [...objects.values()], stuckAfter: 0 });
  return violations.filter(({ message }) => message.includes('the fleet')).map(({ guarantee }) => guarantee);
}

test.each([
  ['the canary has deployed it', [member('canary', 2), revision('canary', 2, 'deployed'), member('edge', 2)], []],
  ['it is held', [member('edge', 2, {}, { suspend: true })], []],
  ['the canary does not have it', [member('edge', 2)], ['In stages']],
  [
    'the canary is at it',
    [member('canary', 2), revision('canary', 2, 'pending-upgrade'), member('edge', 2)],
    ['In stages'],
  ],
  [
    'the canary deploys it later',
    [member('canary', 2), member('edge', 2), revision('canary', 2, 'deployed')],
    ['In stages'],
  ],
])('the second stage gets a change, and %s', (_, steps, guarantees) => {
  expect(broken(...steps)).toEqual(guarantees);
});

test('a Release of a set may be deleted only after the set', () => {
  expect(broken(set(DELETED), member('edge', 1, DELETED)).filter((each) => each !== 'Hands off')).toEqual([]);
  expect(broken(member('edge', 1, DELETED), set(DELETED))).toContain('No surprise uninstall');
});
