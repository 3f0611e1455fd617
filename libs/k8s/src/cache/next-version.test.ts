import { expect, onTestFinished, test } from 'vitest';
import { ConfigMaps } from '../kinds';
import { scriptedServer, stored } from '../scripted-server.fixture';

const line = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;
const TOO_OLD = line('ERROR', { kind: 'Status', code: 410, reason: 'Expired', message: 'too old' });

async function afterVersion3() {
  const { client, next } = await scriptedServer();
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const found = client.nextVersion(ConfigMaps, stored('a', '3').metadata, stop.signal);
  const watch = async (from: string, events: string) => {
    const { query, response } = await next();
    expect(query).toEqual({ watch: 'true', fieldSelector: 'metadata.name=a', resourceVersion: from });
    response.end(events);
  };
  const list = async (...items: object[]) => (await next()).reply(200, { metadata: { resourceVersion: '90' }, items });
  return { version: async () => (await found)?.metadata.resourceVersion, watch, list };
}

test.each([
  ['the first of several', line('MODIFIED', stored('a', '4')) + line('MODIFIED', stored('a', '5')), '4'],
  ['none after a deletion', line('DELETED', stored('a', '4')) + line('ADDED', stored('a', '5')), undefined],
])('the next version is %s', async (_, events, expected) => {
  const { version, watch } = await afterVersion3();
  await watch('3', events);
  expect(await version()).toBe(expected);
});

test('a version that is too old to watch from, and still stands, is watched from a list', async () => {
  const { version, watch, list } = await afterVersion3();
  await watch('3', TOO_OLD);
  await list(stored('a', '3'));
  await watch('90', line('MODIFIED', stored('a', '91')));
  expect(await version()).toBe('91');
});

test.each([
  ['replaced', [stored('a', '89')], '89'],
  ['deleted', [], undefined],
])('for one that is too old and has been %s, the answer is what stands now', async (_, items, expected) => {
  const { version, watch, list } = await afterVersion3();
  await watch('3', TOO_OLD);
  await list(...items);
  expect(await version()).toBe(expected);
});
