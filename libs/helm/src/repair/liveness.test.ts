import { expect, test } from 'vitest';
import { pack } from '../storage/codec';
import { cannotStart, hookObjectsOf } from './hook-objects';
import { Liveness, signOfLife } from './liveness';

const MADE = Date.parse('2026-01-01T00:00:00Z');
const HOUR = 3_600_000;
const revision: any = {
  release: { namespace: 'flux', name: 'web' },
  number: 2,
  uid: 'v2',
  resourceVersion: '1',
  createdAt: new Date(MADE).toISOString(),
};
const job = (metadata: string, type = 'apiVersion: batch/v1\nkind: Job') => `${type}\nmetadata: {${metadata}}\n`;
const hook = { event: 'pre-upgrade', kind: 'Job', namespace: 'shop', name: 'migrate' } as const;

test.each([
  ['a Job', job('name: migrate'), {}, [hook]],
  ['a Pod', job('name: migrate', 'apiVersion: v1\nkind: Pod'), {}, [{ ...hook, kind: 'Pod' }]],
  ['a Job in another namespace', job('name: migrate, namespace: db'), {}, [{ ...hook, namespace: 'db' }]],
  ['a generated name', job('generateName: migrate'), {}, [{ ...hook, isGenerated: true }]],
  ['a hook of another operation', job('name: migrate'), { status: 'uninstalling' }, []],
  ["another group's Job", job('name: migrate', 'apiVersion: example.com/v1\nkind: Job'), {}, []],
  ['a name that no object can have', job('name: "a; reboot"'), {}, []],
  ['what is not YAML', '{', {}, []],
])('the hook objects of %s are as listed', (_, manifest, given, objects) => {
  const hooks = [{ events: ['pre-install', 'pre-upgrade'], manifest }];
  expect(hookObjectsOf({ status: 'pending-upgrade', namespace: 'shop', hooks, ...given } as any)).toEqual(objects);
});

const waiting = (reason: string) => ({ state: { waiting: { reason } } });
const RUNNING = { state: { running: {} } };

test.each([
  ['is new', {}, false],
  ['pulls its image', { containerStatuses: [waiting('ContainerCreating')] }, false],
  ['crashes', { containerStatuses: [waiting('CrashLoopBackOff')] }, false],
  ['runs beside a container with no image', { containerStatuses: [RUNNING, waiting('ErrImagePull')] }, false],
  [
    'migrates in an init container',
    { initContainerStatuses: [RUNNING], containerStatuses: [waiting('PodInitializing')] },
    false,
  ],
  ['lacks a Secret', { containerStatuses: [waiting('CreateContainerConfigError')] }, true],
  ['has no image for an init container', { initContainerStatuses: [waiting('ImagePullBackOff')] }, true],
  ['fits no node', { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] }, true],
])('whether a Pod that %s cannot start is as listed', (_, given, expected) => {
  const status = { conditions: [], containerStatuses: [], initContainerStatuses: [], ...given };
  expect(cannotStart({ status })).toBe(expected);
});

const ENDED = { state: 'ended', at: MADE + HOUR } as const;

test.each([
  ['no hook', [], { type: 'last activity', at: MADE + 1000 }],
  ['a hook that cannot start', [{ state: 'cannot start' }], { type: 'last activity', at: MADE + 1000 }],
  ["an earlier revision's Job", [{ state: 'ended', at: MADE - HOUR }], { type: 'last activity', at: MADE + 1000 }],
  ['one hook ended, and the next not yet made', [ENDED, { state: 'gone' }], { type: 'last activity', at: ENDED.at }],
  ['one ended, and one unreadable', [ENDED, { state: 'unreadable', hook }], { type: 'hook unreadable', hook }],
  [
    'one unreadable, and one running',
    [{ state: 'unreadable' }, { state: 'running', hook }],
    { type: 'hook running', hook },
  ],
])('the sign of life with %s is as listed', (_, states: any, sign) => {
  expect(signOfLife(revision, states)).toEqual(sign);
});

test('a Job that was seen running, and is gone, ended when it was first missed', async () => {
  const hooks = [{ events: ['pre-upgrade'], manifest: job('name: migrate') }];
  const payload = { namespace: 'shop', info: { status: 'pending-upgrade' }, chart: { metadata: {} }, hooks };
  const secret = { metadata: revision, data: { release: await pack(JSON.stringify(payload)) } };
  let live: unknown = { metadata: { name: 'migrate' }, spec: {}, status: { conditions: [] } };
  const cluster: any = { storage: { get: async () => secret }, client: { get: async () => live } };
  const liveness = new Liveness();
  const check = (hours: number, of = revision) =>
    liveness.check(cluster, of, { now: MADE + hours * HOUR, stuckAfter: HOUR / 4 });

  expect(await check(1)).toEqual({ type: 'hook running', hook });
  live = undefined;
  expect(await check(2)).toEqual({ type: 'last activity', at: MADE + 2 * HOUR });
  expect(await check(3)).toEqual({ type: 'last activity', at: MADE + 2 * HOUR });
  expect(await check(4, { ...revision, uid: 'v3' })).toEqual({ type: 'last activity', at: MADE + 1000 });
});
