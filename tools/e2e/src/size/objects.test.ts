import { inspectDrift } from '@belay/engine';
import { readHistory } from '@belay/helm';
import { expect, test } from 'vitest';
import { AuditedCluster } from '../engine/audited-cluster';

const cluster = AuditedCluster.use();

const configMaps = (prefix, count, fields = {}) =>
  Array.from({ length: count }, (_, index) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: `${prefix}-${index}` },
    ...fields,
  }));

/** The requests and the writes of the record that each step of a release's life takes. */
async function costOf(count) {
  const web = await cluster.newRelease();
  let saves = 0;
  web.driver.onSave = () => saves++;
  const drift = async () => {
    const [revision] = (await readHistory(cluster.admin, web.key)).slice(-1);
    expect(await inspectDrift(web.driver.locked(), revision, { ignore: [] })).toEqual([]);
  };
  const steps = [
    () => web.deployed(configMaps('old', count), { wait: true }),
    () => web.deployed(configMaps('new', count), { wait: true }),
    drift,
    async () => expect(await web.driver.uninstall()).toMatchObject({ ok: true }),
  ];
  const requests = [];
  for (const step of steps) {
    const before = cluster.proxy.requests().length;
    await step();
    requests.push(cluster.proxy.requests().length - before);
  }
  return { requests, saves };
}

test('ten times the objects take at most ten times the requests, and no more writes of the record', async () => {
  const [few, many] = [await costOf(10), await costOf(100)];
  for (const [step, requests] of many.requests.entries()) expect(requests).toBeLessThanOrEqual(few.requests[step] * 10);
  expect(many.saves).toBe(few.saves);
});

test('objects that are too large to hold together are checked, applied and pruned all the same', async () => {
  const web = await cluster.newRelease();
  const large = (letter, fields) => configMaps('large', 12, { data: { text: letter.repeat(250_000) }, ...fields });
  await web.deployed(large('a'));
  await web.deployed(large('b', { immutable: true }));
  for (const object of large('b')) expect((await web.get(object)).data.text[0]).toBe('b');

  const [refused, changes] = await web.audited(() =>
    web.deploy([...large('b', { immutable: true }).slice(0, -1), large('c').at(-1)]),
  );
  expect([refused, changes]).toMatchObject([{ cause: { type: 'ImmutableField', object: { name: 'large-11' } } }, []]);
  await web.deployed(configMaps('small', 1));
  expect(await web.get(large('b').at(-1))).toBeUndefined();
});
