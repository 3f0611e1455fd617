import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, useWorld, type Replica } from '../harness';
import { setScene } from './scene';

const world = useWorld({ settings: { BELAY_RETRY_MAX: '1s', BELAY_RECHECK: '1s' } });

beforeAll(async () => void (await world.startApps()));

const start = (options?): Promise<Replica> => world.startApp('notifications', options);

test('across restarts and a wipe of NATS, nothing is told twice, and what happened meanwhile is told', async () => {
  const { notify, release, heard } = await setScene(world);
  const first = await start({ proxy: true });
  const readsOfSubjects = () => first.proxy.count({ resource: ['releases', 'events'] });
  expect(readsOfSubjects(), 'before the first Notification').toBe(0);
  const notification = await notify('events', { events: ['release.failed', 'release.uninstalled'] });
  expect(readsOfSubjects()).toBeGreaterThan(0);
  const [stays, heals, leaves] = await Promise.all([
    release('stays', { error: 'broken' }),
    release('heals', { error: 'broken' }),
    release('leaves'),
  ]);
  await Promise.all([heard('events', 2), leaves.deployed()]);
  await first.stop();

  await Promise.all([heals.edit({ values: null }), leaves.delete()]);
  const breaks = await release('breaks', { error: 'broken' });
  await Promise.all([heals.deployed(), leaves.gone(), breaks.reaches('InstallFailed')]);
  await world.nats.restart({ wipe: true });
  const second = await start();
  await heard('events', 5);
  await Promise.all([stays.delete(), breaks.delete()]);
  await notification.settled();
  expect((await heard('events', 7)).sort()).toEqual([
    'problem.closed breaks',
    'problem.closed stays',
    'release.failed breaks',
    'release.failed heals',
    'release.failed stays',
    'release.recovered heals',
    'release.uninstalled leaves',
  ]);
  await Promise.all([notification.delete(), second.stop()]);
});

test('with neither NATS nor Kubernetes Events, a failure and its recovery still go out, through the proxy', async () => {
  const { receiver, notify, release } = await setScene(world);
  const replica = await start({
    proxy: true,
    settings: { BELAY_NATS_URL: undefined, HTTP_PROXY: receiver.url, NO_PROXY: undefined, no_proxy: undefined },
  });
  replica.proxy.holdEvents({ resource: 'events' });
  // Only the proxy, which is the receiver, ever sees this name. The namespace is trusted, so Belay does not look it up.
  const address = 'http://chat.invalid/hook';
  const selector = { matchLabels: { test: 'proxy' } };
  const notification = await notify(
    'events',
    { allNamespaces: true, selector },
    { namespace: 'belay-system', data: { address } },
  );
  const web = await release(
    'web',
    {},
    { labels: selector.matchLabels },
    { valuesFrom: [{ kind: 'ConfigMap', name: 'missing' }] },
  );
  await receiver.untilAccepted(address, 1);
  await web.edit({ valuesFrom: null });
  await notification.settled();
  expect(receiver.accepted(address).map(({ body }) => JSON.parse(body).data.reason)).toEqual([
    'InvalidValues',
    'Deployed',
  ]);
  await Promise.all([notification.delete(), replica.stop()]);
});

describe('while a replica has sent a message and not yet recorded that', () => {
  async function sent(settings?) {
    const scene = await setScene(world);
    const sender = await start({ proxy: true, settings });
    const notification = await scene.notify('events');
    const isRecord = ({ body }) => JSON.stringify(body).includes('"result":"Delivered"');
    const outage = sender.proxy.fail(
      { resource: 'notifications', subresource: 'status', where: isRecord },
      { times: Infinity },
    );
    const web = await scene.release('web', {}, {}, { valuesFrom: [{ kind: 'ConfigMap', name: 'missing' }] });
    await outage.arrived;
    return { ...scene, sender, notification, outage, web };
  }

  test('neither it nor the replica that takes its share sends it again', async () => {
    const { sender, notification, outage, web, heard } = await sent();
    const other = await start({ proxy: true });
    // A replica that shuts down gives up its share at once, and lives until its work is done.
    const stopped = sender.stop();
    await eventually(() => other.proxy.count({ verb: 'get', resource: 'notifications', name: 'events' }) >= 4);
    outage.release();
    await stopped;
    await web.edit({ valuesFrom: null });
    await notification.settled();
    expect(await heard('events', 2)).toEqual(['release.failed web', 'release.recovered web']);
    await Promise.all([notification.delete(), other.stop()]);
  });

  test('its death loses nothing: the next replica sends the message again, with the same id', async () => {
    const { sender, receiver } = await sent({ BELAY_LEASE: '3s' });
    await sender.kill();
    await start();
    const [first, again] = (await receiver.untilAccepted('/events', 2)).map(({ body }) => JSON.parse(body));
    expect(again).toMatchObject({ id: first.id, source: first.source, type: 'dev.belay.release.failed' });
  });
});
