import { expect, test, vi } from 'vitest';
import { silentLog } from './log';
import { EventRecorder, MAX_WAITING } from './recorder';
import { scriptedServer, stored } from './scripted-server.fixture';

async function start() {
  const script = await scriptedServer();
  const log = { ...silentLog, warn: vi.fn() };
  const recorder = new EventRecorder(script.client, {
    component: 'test',
    instance: 'test-1',
    log,
    clock: script.clock,
  });
  const object = { apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'web' };
  const record = (message: string) => recorder.record({ object, type: 'Normal', reason: 'Tested', message });
  return { ...script, log, recorder, record };
}

test('behind a stuck write only so many events wait, and a flush ends with its signal', async () => {
  const { record, recorder, next, log } = await start();
  for (let n = 0; n < 1 + MAX_WAITING + 7; n++) record(`number ${n}`);
  const stuck = await next();
  await recorder.flush(AbortSignal.abort());
  stuck.reply(201, { ...stored('web.1', '1'), involvedObject: {} });
  await next();
  expect(log.warn.mock.calls).toEqual([[{ count: 7 }, expect.stringContaining('Dropped')]]);
});

test('a failing server is tried a few times, and then the event is logged and dropped', async () => {
  const { record, recorder, next, skipWait, log } = await start();
  record('hello');
  for (let n = 0; n < 3; n++) {
    (await next()).reply(500);
    await skipWait(2000);
  }
  (await next()).reply(500);
  await recorder.flush();
  expect(log.warn.mock.calls).toEqual([
    [expect.objectContaining({ object: 'shop/web' }), 'Cannot record a Kubernetes Event'],
  ]);
});

test('a long message is cut visibly, so that half a name does not pass for another', async () => {
  const { record, client, next } = await start();
  const create = vi.spyOn(client, 'create');
  record(`${'x'.repeat(1000)} kubectl delete pvc data-old`);
  (await next()).reply(201, { ...stored('web.1', '1'), involvedObject: {} });
  expect(create.mock.calls[0]?.[1]).toMatchObject({ message: `${'x'.repeat(1000)} kubectl delete pvc d...` });
});
