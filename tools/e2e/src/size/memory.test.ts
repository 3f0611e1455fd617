import { gzipSync } from 'node:zlib';
import { Secrets } from '@belay/k8s';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { packageChart, TestRelease, testChart, useWorld } from '../harness';
import { createWeb, deployment } from '../releases/scene';

// An app that passes this cap dies, and nothing restarts it.
const world = useWorld({ settings: { NODE_OPTIONS: '--max-old-space-size=192' } });

const configMap = (name) => `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
const ALIASES = `l0: &l0 [a]\n${Array.from({ length: 40 }, (_, n) => `l${n + 1}: &l${n + 1} [*l${n}, *l${n}]\n`).join('')}`;
const tiny = (count) => `[${'{},'.repeat(count)}{}]`;

test('revisions that a tenant wrote by hand take no app down, and their releases can be deleted', async () => {
  await world.startApps();
  const manifest = (text) => `"manifest":${JSON.stringify(configMap('web') + text)}`;
  const fields = [
    () => `${manifest('')},"config":{"a":${tiny(15_000_000)}}`,
    () => `${manifest('')},"hooks":${tiny(5_000_000)}`,
    () => manifest(`${ALIASES}---\n${tiny(1_000_000)}\n${'---\n'.repeat(5_000_000)}`),
    () => manifest(`#${'a'.repeat(100 * 2 ** 20)}`),
  ];
  const releases = [];
  for (const field of fields) {
    const web = await createWeb(world);
    await web.deployed(1);
    const { namespace } = web;
    const json = `{"name":"web","namespace":"${namespace}","version":1,"info":{"status":"deployed"},"chart":{"metadata":{"name":"app","version":"1.0.0"}},${field()}}`;
    const release = Buffer.from(gzipSync(json).toString('base64')).toString('base64');
    const secret = await world.client.get(Secrets, { namespace, name: 'sh.helm.release.v1.web.v1' });
    await world.client.patch(Secrets, secret, (live) => ({ ...live, data: { release } }));
    releases.push(web);
  }
  await Promise.all(releases.map((web) => web.edit({ values: { round: 2 } })));
  for (const web of releases) await web.deployed(2);
  await Promise.all(releases.map((web) => web.delete()));
  for (const web of releases) {
    await web.gone();
    expect([await web.workload(), await web.history()]).toEqual([undefined, []]);
  }
});

test('large releases that wait for their rollouts hold no memory, and keep no other release waiting', async () => {
  await world.startApps({ settings: { BELAY_CONCURRENCY: '2' } });
  // The comments cost the API server nothing, and the deployer as much as any other text.
  const padded = `{{- range until 5 }}\n${configMap('padded-{{ . }}')}data: {a: a-string-that-is-a-slice}\n#€{{ repeat 3000000 "a" }}\n{{- end }}`;
  const large = await packageChart({
    files: { 'templates/padded.yaml': padded, 'templates/web.yaml': stringify(deployment('held')) },
  });
  world.workloads.hold({ kind: 'Deployment', name: 'held' });
  const releases = [];
  while (releases.length < 4) {
    const namespace = await world.namespace({ tenant: true });
    const chart = await world.chartInConfigMap(large, namespace);
    const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart });
    await web.until('waiting', ({ status }) => status.cause?.type === 'WorkloadNotReady');
    releases.push(web);
  }
  await (await createWeb(world)).deployed(1);
  world.workloads.releaseAll();
  for (const web of releases) await web.deployed(1);
});

test('a large release that waits for an object to go keeps no other large one waiting', async () => {
  await world.startApps();
  const padded = `${configMap('padded')}data: {round: "{{ .Values.round }}"}\n{{- range until 4 }}\n${configMap('padded-{{ . }}')}#{{ repeat 3000000 "a" }}\n{{- end }}`;
  const chart = await world.publish(await testChart({ files: { 'templates/padded.yaml': padded } }));
  const web = await createWeb(world, { chart });
  await web.deployed(1);
  const kubectl = (...args) => world.kubectl(...args, 'configmap', 'padded', '-n', web.namespace);
  const setFinalizers = (finalizers) =>
    kubectl('patch', '--type=merge', '-p', JSON.stringify({ metadata: { finalizers } }));
  await setFinalizers(['example.com/hold']);
  await kubectl('delete', '--wait=false');
  await web.edit({ values: { round: 2 } });
  await web.reaches('Progressing', 'it is still being deleted');

  await (await createWeb(world, { chart })).deployed(1);
  await setFinalizers(null);
  await web.deployed(2);
  expect(await kubectl('get', '-o', 'jsonpath={.data.round}')).toBe('2');
});

test('a chart that renders too many items is refused with the limit', async () => {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  const many = `{{- range until 6 }}\n${configMap('many-{{ . }}')}list: [{{ repeat 100000 "1," }}]\n{{- end }}`;
  const chart = await world.chartInConfigMap(await testChart({ files: { 'templates/many.yaml': many } }), namespace);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart });
  const { status } = await web.reaches('InstallFailed', /nothing was changed: .* more than 500000 items/);
  expect(status.cause.type).toBe('ReleaseTooLarge');
});
