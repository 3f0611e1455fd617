// npm run move:charts. The real Flux deploys the newest version of each chart, and one command moves them all.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { Ownerships } from '@belay/api';
import { conditionOf, HelmReleases, inventoryOf, isObserved, SOURCE_API } from '@belay/flux';
import { describeObject, HelmStorage } from '@belay/helm';
import type { AnyObject, ObjectRef } from '@belay/k8s';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { eventually, TestRelease, useFlux, useWorld, type PackagedChart } from '../harness';
import { HelmCharts } from '../harness/flux/crds';
import { TestHelmRelease } from '../harness/flux/helm-release';
import { createStrictly } from '../harness/test-object';
import { scenariosIn } from '../oracle/folder';
import { migrate } from './scene';

const { folder, names } = z
  .object({ folder: z.string(), names: z.array(z.string()) })
  .parse(JSON.parse(process.env['BELAY_MOVE_CHARTS'] ?? ''));
const world = useWorld({ settings: { BELAY_TRUSTED_NAMESPACES: '*' } });
useFlux(world);

const FLUX = 'flux-system';
const HISTORIES = 'histories';
const LONG = { timeout: 600_000 };

/** Where the HelmRelease is, and its storage. There are three, so that each meets both kinds of source. */
const PLACES = [
  (name: string) => ({ home: name, storage: name, spec: {} }),
  (name: string) => ({ home: FLUX, storage: FLUX, spec: { targetNamespace: name, releaseName: name } }),
  (name: string) => ({ home: name, storage: HISTORIES, spec: { storageNamespace: HISTORIES } }),
] as const;

interface Deployed {
  helmRelease: TestHelmRelease;
  spec: object;
  objects: ObjectRef[];
  before: Awaited<ReturnType<typeof snapshot>>;
  row: string[];
}

const namespace = (name: string): Promise<unknown> =>
  world.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

async function sourceOf(chart: PackagedChart, home: string, kind: string): Promise<object> {
  const { name, version } = chart;
  const source = { apiVersion: SOURCE_API, kind, metadata: { namespace: home, name } };
  if (kind === 'HelmRepository') {
    await world.apply({ ...source, spec: { interval: '1h', url: (await world.publish(chart)).repository } });
    return { chart: { spec: { chart: name, version, sourceRef: { kind, name } } } };
  }
  const url = `${(await world.push(chart)).repository}/${name}`;
  const layerSelector = { mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', operation: 'copy' };
  await world.apply({ ...source, spec: { interval: '1h', url, ref: { tag: version }, insecure: true, layerSelector } });
  return { chartRef: { kind, name } };
}

async function deployByFlux(key: { namespace: string; name: string }, spec: object): Promise<TestHelmRelease> {
  const created = await createStrictly(world.client, HelmReleases, { metadata: key, spec });
  const helmRelease = new TestHelmRelease(world, HelmReleases.schema.parse(created));
  const ended = await eventually(async () => {
    const live = await helmRelease.get();
    const hasEnded = conditionOf(live, 'Ready')?.status === 'True' || conditionOf(live, 'Stalled') !== undefined;
    // Flux writes the conditions before the rest of the status.
    return hasEnded && isObserved(live) && live;
  }, LONG);
  expect(conditionOf(ended, 'Ready'), `Flux deploys ${key.name}`).toMatchObject({ status: 'True' });
  return helmRelease;
}

/** The UID of each object, and its Pod template if it has one. */
async function snapshot(objects: ObjectRef[]): Promise<Record<string, { uid?: string; template?: unknown }>> {
  const entries = [];
  for (const ref of objects) {
    const live = (await world.get(ref)) as (AnyObject & { spec?: Record<string, unknown> }) | undefined;
    const template = live?.spec?.template ?? live?.spec?.jobTemplate;
    entries.push([describeObject(ref), { uid: live?.metadata.uid, template }] as const);
  }
  return Object.fromEntries(entries);
}

test('what the real Flux deployed is moved with every UID and Pod template kept, and one is moved back', async () => {
  const scenarios = await scenariosIn(folder, world, mkdtempSync(join(world.dir, 'charts-')));
  const chosen = scenarios.filter(({ release = '' }) => names.length === 0 || names.includes(release));
  expect(chosen.length, 'the charts that the folder has').toBe(names.length || Math.max(1, scenarios.length));
  await Promise.all([world.startApps({ also: ['metadata-guard'] }), namespace(FLUX), namespace(HISTORIES)]);

  const all: Deployed[] = [];
  for (const [index, { steps }] of chosen.entries()) {
    const { chart, values } = steps.flatMap((step) => ('chart' in step ? step : [])).at(-1) ?? expect.unreachable();
    const { name, version } = chart;
    const { home, storage, spec: placed } = (PLACES[index % PLACES.length] ?? PLACES[0])(name);
    const kind = index % 2 === 0 ? 'HelmRepository' : 'OCIRepository';
    await namespace(name);
    const spec = { interval: '1h', ...(await sourceOf(chart, home, kind)), ...placed, values };
    const helmRelease = await deployByFlux({ namespace: home, name }, spec);
    const objects = inventoryOf(await helmRelease.get());
    const before = await snapshot(objects);
    const templates = Object.values(before).filter(({ template }) => template).length;
    expect(objects.length, `Flux lists the objects of ${name}`).toBeGreaterThan(0);
    all.push({
      helmRelease,
      spec,
      objects,
      before,
      row: [name, version, kind, storage, `${objects.length}`, `${templates}`],
    });
  }

  const { stdout, stderr, exitCode } = await migrate(world, ['--all', '-A', '--apply', '--yes']);
  process.stdout.write(`${String(stdout)}\n${String(stderr)}\n`);
  expect.soft(exitCode).toBe(0);
  for (const { helmRelease, objects, before } of all) {
    const { name, target } = helmRelease;
    expect.soft(await snapshot(objects), name).toEqual(before);
    expect.soft(await helmRelease.find(), `the HelmRelease of ${name}`).toBeUndefined();
    const stored = await world.client.list(HelmStorage, { labels: { owner: 'helm', name } });
    const places = stored.map(({ metadata }) => `${metadata.namespace} ${metadata.labels?.status}`);
    expect.soft(places, name).toEqual([`${target.namespace} superseded`, `${target.namespace} deployed`]);
  }
  await eventually(async () => expect(await world.client.list(HelmCharts)).toEqual([]));

  // It is one whose history was copied, if there is any.
  const { helmRelease, spec, objects, before } = all[1] ?? all[0] ?? expect.unreachable();
  const { namespace: home, name, target } = helmRelease;
  const back = await deployByFlux({ namespace: home, name }, { ...spec, storageNamespace: target.namespace });
  const release = TestRelease.existing(world, { namespace: home, name });
  await release.delete();
  await release.gone();
  expect(await snapshot(objects), `${name}, moved back`).toEqual(before);
  expect(await back.history()).toEqual(['1 superseded', '2 superseded', '3 deployed']);
  await eventually(async () => {
    const records = await world.client.list(Ownerships);
    expect(records.map(({ spec: { phase } }) => phase)).toEqual(all.map(() => 'Owned'));
  });

  const head = ['Chart', 'Version', 'Source', 'Storage', 'Objects', 'Pod templates'];
  const table = [head, head.map(() => '---'), ...all.map(({ row }) => row)];
  process.stdout.write(`\n${table.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n\nMoved back: ${name}.\n`);
}, 3_600_000);
