import { ApiError } from '@belay/k8s';
import { expect, test } from 'vitest';
import { pack } from '../../storage/codec';
import { cannotStart, hookObjectsOf } from '../hook-objects';
import { activityOf, describeLiveHook, Liveness } from './liveness';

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
])('the hook objects of %s are as listed', async (_, manifest, given, objects) => {
  const hooks = [{ events: ['pre-install', 'pre-upgrade'], manifest }];
  expect(await hookObjectsOf({ status: 'pending-upgrade', namespace: 'shop', hooks, ...given } as any)).toEqual(
    objects,
  );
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
  expect(cannotStart([{ status: given }])).toBe(expected);
});

test('a hook cannot start only if each of its Pods that has not ended is blocked', () => {
  const blocked = { status: { containerStatuses: [waiting('CreateContainerError')] } };
  expect(cannotStart([blocked, { status: { phase: 'Failed' } }])).toBe(true);
  expect(cannotStart([blocked, { status: { initContainerStatuses: [RUNNING] } }])).toBe(false);
  expect(cannotStart([])).toBe(false);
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
])('the activity with %s is as listed', (_, states: any, sign) => {
  expect(activityOf(revision, states)).toEqual(sign);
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

const FORBIDDEN = new ApiError(403, 'Forbidden', 'no');
const written = (...managedFields: object[]) => ({ metadata: { managedFields } });
const byHelm = (hours: number) => ({ manager: 'helm-controller', time: new Date(MADE + hours * HOUR).toISOString() });
const RUNS = { metadata: { name: 'migrate' }, spec: {}, status: { conditions: [] } };
const DONE = {
  metadata: { creationTimestamp: revision.createdAt },
  status: { conditions: [{ type: 'Complete', status: 'True' }] },
};
const MANIFEST = ['ConfigMap', 'Namespace', 'Unserved']
  .map((kind) => `apiVersion: v1\nkind: ${kind}\nmetadata: {name: web}\n`)
  .join('---\n');

/** A revision whose hooks are the Jobs `migrate` and `seed`. `objects` has what a read by name gives, or throws. */
async function upgrading(objects: Record<string, unknown>, phase = 'Succeeded') {
  const hooks = [
    { events: ['pre-upgrade'], manifest: job('name: migrate'), last_run: { phase } },
    { events: ['post-upgrade'], manifest: job('name: seed') },
  ];
  const info = { status: 'pending-upgrade' };
  const payload = { namespace: 'shop', info, chart: { metadata: {} }, hooks, manifest: MANIFEST };
  const secret = { metadata: revision, data: { release: await pack(JSON.stringify(payload)) } };
  const client = {
    discover: async (_: string, kind: string) =>
      kind === 'Unserved' ? undefined : { namespaced: kind !== 'Namespace' },
    get: async ({ namespaced }: any, { namespace, name }: any) => {
      if (namespaced === undefined) throw new Error(`the kind of ${name} is not served`);
      const found = objects[namespaced ? `${namespace}/${name}` : name];
      if (found instanceof Error) throw found;
      return found;
    },
  };
  const cluster: any = { storage: { get: async () => secret }, client };
  const liveness = new Liveness();
  const check = (now = MADE + 9 * HOUR, of = revision) => liveness.check(cluster, of, { now, stuckAfter: HOUR / 4 });
  return { secret, check };
}

/** The end of the second that begins so many hours after the revision was made. */
const activeAt = (hours: number) => ({ type: 'last activity', at: MADE + hours * HOUR + 1000 });
const APPLIED = { 'shop/web': written(byHelm(1)) };

// prettier-ignore
test.each([
  ['Helm has written an object', APPLIED, 1],
  ['it has since written one that has no namespace', { ...APPLIED, web: written(byHelm(2)) }, 2],
  ['one may not be read', { ...APPLIED, web: FORBIDDEN }, 1],
  ['it wrote one before this revision', { web: written(byHelm(-1)) }, 0],
  ['others have written one', { web: written({ ...byHelm(1), manager: 'kubectl' }, { time: byHelm(1).time }) }, 0],
  ['only a status has been written', { web: written({ ...byHelm(1), subresource: 'status' }) }, 0],
  ['no time is noted', { web: written({ manager: 'helm' }), 'shop/web': { metadata: {} } }, 0],
  ['one hook is gone, and one is still there', { ...APPLIED, 'shop/migrate': DONE }, 1],
  ['every hook is still there', { ...APPLIED, 'shop/migrate': DONE, 'shop/seed': DONE }, 0],
])('after a hook, the last activity when %s is as listed', async (_, objects, hours) => {
  expect(await (await upgrading(objects)).check()).toEqual(activeAt(hours));
});

test('the objects count only once a hook has been started', async () => {
  expect(await (await upgrading(APPLIED, '')).check()).toEqual(activeAt(0));
});

test('the objects are read only once the revision would otherwise count as stuck, and a failed read is an error', async () => {
  const { check } = await upgrading({ web: new Error('The cluster is away.') });
  const due = activeAt(0).at + HOUR / 4;
  expect(await check(due - 1)).toEqual(activeAt(0));
  await expect(check(due)).rejects.toThrow('The cluster is away.');
});

test('a hook that could not be read was not seen running', async () => {
  const objects: Record<string, unknown> = { 'shop/migrate': FORBIDDEN };
  const { check } = await upgrading(objects);
  expect(await check()).toEqual({ type: 'hook unreadable', hook });
  delete objects['shop/migrate'];
  expect(await check()).toEqual(activeAt(0));
});

test('a Job that was seen running, and is still there, tells by itself when it ended', async () => {
  const objects = { 'shop/migrate': RUNS as object, 'shop/seed': DONE };
  const { check } = await upgrading(objects);
  await check();
  objects['shop/migrate'] = DONE;
  expect(await check()).toEqual(activeAt(0));
});

test('a revision is decoded once for each write, and names no hook once it is damaged', async () => {
  const { secret, check } = await upgrading({ ...APPLIED, 'shop/migrate': FORBIDDEN });
  await check();
  secret.data.release = 'damaged';
  expect(await check()).toEqual({ type: 'hook unreadable', hook });
  expect(await check(undefined, { ...revision, resourceVersion: '2' })).toEqual(activeAt(0));
});

test.each([
  ['hook running', hook, /Job shop\/migrate has not finished.* run: kubectl -n shop delete job migrate$/],
  ['hook unreadable', hook, /Job shop\/migrate may still be running.* to get jobs in namespace shop\.$/],
  ['hook unreadable', { ...hook, isGenerated: true }, /to list jobs in/],
] as const)('the message for a %s gives the way out: %j', (type, hook, words) => {
  expect(describeLiveHook({ type, hook })).toMatch(words);
});
