import { Notifications } from '@belay/api';
import { ConfigMaps } from '@belay/k8s';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { beforeAll, expect, test } from 'vitest';
import { eventually, useWorld, type Replica } from '../harness';
import { createStrictly } from '../harness/test-object';
import { startAlertmanager } from './alertmanager';
import { startReceiver } from './receiver';
import { setScene } from './scene';

const world = useWorld({
  values: { settings: { clusterName: 'prod-eu' } },
  settings: { BELAY_RETRY_MAX: '1s', BELAY_RECHECK: '1s' },
});

let replicas: Replica[];
beforeAll(async () => {
  const [, ...started] = await Promise.all([world.startApps(), ...[1, 2].map(() => world.startApp('notifications'))]);
  replicas = started;
});

const bodies = (requests) => requests.map(({ body }) => JSON.parse(body));

test('with two replicas, a failure that is retried is one message and its recovery another, in each format', async () => {
  const { namespace, receiver, notify, release, heard } = await setScene(world);
  const all = await Promise.all([
    notify('events', {}, { data: { token: 'sesame\n' } }),
    notify('slack', { format: 'Slack' }),
    notify('teams', { format: 'Teams' }),
  ]);
  const web = await release('web', { error: 'no <!channel> [x](y)' });
  await eventually(async () => (await world.events({ type: 'release.failed', namespace })).length >= 3);
  const eachHas = (count) => Promise.all(all.map(({ key }) => receiver.untilAccepted(`/${key.name}`, count)));
  await eachHas(1);
  await web.edit({ values: null });
  await eachHas(2);
  for (const notification of all) await notification.settled();

  expect(await heard('events', 2)).toEqual(['release.failed web', 'release.recovered web']);
  const [failure, recovery] = bodies(receiver.accepted('/events'));
  expect(failure).toMatchObject({
    specversion: '1.0',
    source: '/belay/clusters/prod-eu',
    data: {
      cluster: 'prod-eu',
      object: { kind: 'Release', namespace, name: 'web' },
      release: { cluster: 'local', namespace, name: 'web' },
      reason: 'InstallFailed',
      message: expect.stringContaining('no <!channel> [x](y)'),
      nextStep: `Run: belay why web -n ${namespace}`,
    },
  });
  expect(recovery.data).toMatchObject({ reason: 'Deployed', revision: 1, ends: { id: failure.id } });
  expect(receiver.accepted('/events')[0].headers).toMatchObject({
    authorization: 'Bearer sesame',
    'content-type': 'application/cloudevents+json; charset=utf-8',
  });
  for (const path of ['/slack', '/teams']) {
    const texts = receiver.accepted(path).map(({ body }) => body);
    expect(texts).toEqual([expect.stringContaining('/web failed'), expect.stringContaining('/web recovered')]);
    for (const word of ['prod-eu', 'InstallFailed', 'belay why web']) expect(texts[0]).toContain(word);
  }
  expect(receiver.accepted('/slack')[0].body).toContain('&lt;!channel&gt;');
  expect((await all[0].get()).status.lastDelivery).toMatchObject({
    result: 'Delivered',
    isEnd: true,
    object: { name: 'web' },
  });
  const counts = await Promise.all(
    replicas.map(async (replica) => /format="Teams",result="delivered"} (\d+)/.exec(await replica.metrics())[1]),
  );
  expect(Number(counts[0]) + Number(counts[1])).toBe(2);
});

test('an edit that fails differently is another message, and so are a workload that breaks and its recovery', async () => {
  const { receiver, notify, release, heard } = await setScene(world);
  const notification = await notify('events');
  const web = await release('web', { error: 'first' });
  await heard('events', 1);
  await notification.until('sure of the cause', ({ status }) => Boolean(status.tracking.problems[0]?.reported));
  await web.edit({ values: { error: 'second' } });
  await heard('events', 2);
  expect(bodies(receiver.accepted('/events'))[1].data.message).toContain('second');

  await web.edit({ values: null });
  await heard('events', 3);
  const { metadata, data } = await world.client.get(ConfigMaps, web.storage);
  await world.client.delete(ConfigMaps, web.storage);
  await heard('events', 4);
  const { name, namespace, labels, annotations } = metadata;
  await world.client.create(ConfigMaps, { metadata: { name, namespace, labels, annotations }, data });
  await notification.settled();
  const types = ['failed', 'failed', 'recovered', 'degraded', 'recovered'];
  expect(await heard('events', 5)).toEqual(types.map((type) => `release.${type} web`));
});

test('a real Alertmanager takes the alerts, gets them again, and resolves them on a recovery or a deletion', async () => {
  const { namespace, receiver, notify, release, secret } = await setScene(world);
  const first = await startAlertmanager(world.dir, `${receiver.url}/first`);
  const notification = await notify('alerts', { format: 'Alertmanager' }, { data: { address: first.url } });
  const [web, api] = await Promise.all(['web', 'api', 'db'].map((name) => release(name, { error: 'broken' })));
  const firing = async (alertmanager) => (await alertmanager.alerts()).map(({ labels }) => labels.name).sort();
  await eventually(async () => expect(await firing(first)).toEqual(['api', 'db', 'web']));
  const { uid } = (await web.get()).metadata;
  const labels = {
    alertname: 'BelayReleaseFailed',
    severity: 'warning',
    cluster: 'prod-eu',
    kind: 'Release',
    namespace,
    name: 'web',
    uid,
  };
  const annotations = {
    description: expect.stringContaining('broken'),
    next_step: expect.stringContaining('belay why'),
  };
  expect(await first.alerts()).toContainEqual(
    expect.objectContaining({ labels, annotations: expect.objectContaining(annotations) }),
  );

  // This one has never heard of them, as after a restart.
  const second = await startAlertmanager(world.dir, `${receiver.url}/second`);
  await secret(notification.key, { address: `${second.url}/api/v2/alerts` });
  const passedOn = () =>
    bodies(receiver.accepted('/second')).map(({ status, commonLabels }) => `${commonLabels.name} ${status}`);
  await eventually(() => expect(passedOn().sort()).toEqual(['api firing', 'db firing', 'web firing']));

  await Promise.all([web.edit({ values: null }), api.delete()]);
  await eventually(() => expect(passedOn().slice(3).sort()).toEqual(['api resolved', 'web resolved']));
  expect(await firing(second)).toEqual(['db']);
  await notification.delete();
  await eventually(async () => expect(await firing(second)).toEqual([]));
  await world.kubectl('delete', 'releases.belay.dev', 'db', '-n', namespace, '--wait=false');
});

test('a tenant hears of its own namespace, a selector of its objects, and a new Notification of nothing old', async () => {
  const { namespace, notify, release, heard } = await setScene(world);
  const other = await world.namespace({ tenant: true });
  const old = await release('old', {}, { labels: { team: 'a' } }, { chart: { configMapRef: { name: 'missing' } } });
  await old.reaches('ChartUnavailable');
  // Within its own second, a later write of its status would make the failure count as new.
  const { lastTransitionTime } = (await old.get()).status.conditions[0];
  await eventually(() => Date.now() > Date.parse(lastTransitionTime) + 1000);

  const teams = { matchExpressions: [{ key: 'team', operator: 'Exists' }] };
  const events = ['release.failed', 'release.uninstalled'];
  const [platform, ...own] = await Promise.all([
    notify('platform', { allNamespaces: true, selector: teams }, { namespace: BELAY_NAMESPACE }),
    notify('greedy', { allNamespaces: true }, { reason: 'AccessDenied' }),
    notify('team-b', { events, selector: { matchLabels: { team: 'b' } } }),
  ]);
  const theirs = await release('theirs', { error: 'broken' }, { namespace: other, labels: { team: 'b' } });
  await heard('platform', 1);
  const ours = await release('ours', { error: 'broken' }, { labels: { team: 'b' } });
  await Promise.all([heard('platform', 2), heard('greedy', 1), heard('team-b', 1)]);
  await ours.edit({ values: null });
  await Promise.all([heard('platform', 3), heard('greedy', 2), heard('team-b', 2), ours.deployed()]);
  await Promise.all([old.delete(), ours.delete(), theirs.delete()]);
  await heard('team-b', 3);
  for (const notification of [platform, ...own]) await notification.settled();

  const story = ['release.failed ours', 'release.recovered ours'];
  expect(await heard('greedy', 2)).toEqual(story);
  expect(await heard('team-b', 3)).toEqual([...story, 'release.uninstalled ours']);
  expect(await heard('platform', 4)).toEqual(['release.failed theirs', ...story, 'problem.closed theirs']);
  await own[0].reaches('AccessDenied', `add ${namespace} to BELAY_TRUSTED_NAMESPACES`);
  await platform.delete();
});

test('a receiver that hangs, refuses, redirects or asks to wait holds up no other, and nothing of it is quoted', async () => {
  const { receiver, notify, release, secret, heard } = await setScene(world);
  const bad = await startReceiver();
  const answers = {
    '/hangs-hunter2': new Promise<never>(() => undefined),
    '/down-hunter2': { status: 503, body: 'hunter2' },
    '/busy-hunter2': { status: 429, headers: { 'retry-after': '3600' } },
    '/moved-hunter2': { status: 307, headers: { location: `${bad.url}/elsewhere-hunter2` } },
  };
  bad.answer = ({ url }) => answers[url] ?? { status: 200 };
  const [hangs, down, busy, moved] = await Promise.all(
    ['hangs', 'down', 'busy', 'moved'].map((name) =>
      notify(name, {}, { data: { address: `${bad.url}/${name}-hunter2`, token: 'hunter2' } }),
    ),
  );
  const [invalid] = await Promise.all([
    notify('invalid', {}, { data: { address: 'hunter2' }, reason: 'InvalidSecret' }),
    notify('good'),
  ]);
  const tries = (name) => bad.requests.filter(({ url }) => url === `/${name}-hunter2`).length;

  const web = await release('web', { error: 'broken' });
  await eventually(() => ['hangs', 'down', 'busy'].every(tries));
  await Promise.all([heard('good', 1), invalid.until('told', ({ status }) => status.tracking.problems.length > 0)]);
  await web.edit({ values: null });
  expect(await heard('good', 2)).toEqual(['release.failed web', 'release.recovered web']);
  await eventually(() => tries('down') >= 3);
  const { status } = await busy.reaches('DeliveryFailed', '429 Too Many Requests');
  expect(Date.parse(status.retry.at) - Date.parse(status.lastDelivery.time)).toBe(3_600_000);
  expect(tries('busy')).toBe(1);
  await moved.reaches('DeliveryFailed', 'follows no redirect');
  expect(tries('elsewhere')).toBe(0);
  await down.reaches('DeliveryFailed', '503 Service Unavailable');
  const statuses = await Promise.all([hangs, down, busy, moved, invalid].map((each) => each.get()));
  expect(JSON.stringify(statuses) + replicas.map((replica) => replica.output()).join()).not.toContain('hunter2');

  delete answers['/down-hunter2'];
  for (const { key } of [busy, invalid]) await secret(key, { address: `${receiver.url}/${key.name}` });
  for (const notification of [down, busy, invalid]) {
    await notification.reaches('Active');
    await notification.settled();
  }
  for (const name of ['busy', 'invalid']) expect(await heard(name, 2)).toEqual(await heard('good', 2));
  expect(bodies(bad.accepted('/down-hunter2')).map(({ data }) => data.reason)).toEqual(['InstallFailed', 'Deployed']);
  await Promise.all([hangs.delete(), moved.delete()]);
});

test.each([
  [{ events: ['release.exploded'] }, 'spec.events[0]: Unsupported value'],
  [{ events: [] }, 'at least 1'],
  [{ format: 'Discord' }, 'spec.format: Unsupported value'],
  [{ secretRef: undefined }, 'spec.secretRef: Required'],
  [{ selector: { matchExpressions: [{ key: 'team', operator: 'In' }] } }, 'In and NotIn need values'],
  [{ selector: { matchExpressions: [{ key: 'team', operator: 'Like' }] } }, 'operator: Unsupported value'],
  [{ selector: { matchLabels: { 'no key': 'a' } } }, 'the key of a label'],
])('%j is refused at apply time', async (fields, message) => {
  const spec = { format: 'Slack', secretRef: { name: 'slack' }, ...fields };
  const applied = createStrictly(world.client, Notifications, {
    metadata: { namespace: 'default', name: 'bad' },
    spec,
  });
  await expect(applied).rejects.toThrow(message);
});
