import { readdirSync, readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { Ownerships, Releases } from '@belay/api';
import { Secrets } from '@belay/k8s';
import { BELAY_NAMESPACE, createNamespace, makeTenant } from '@belay/sandbox';
import { parse } from 'yaml';
import type { TestManifest, World } from '../harness';
import { collectionOf, createStrictly } from '../harness/test-object';

// Nothing here goes through today's schemas or codec, which could turn the old data into something else on the way.

interface StoredRelease {
  metadata: { name: string; uid: string; generation: number; deletionTimestamp?: string };
  spec: Record<string, unknown>;
  status: object;
}

export interface State {
  releases: StoredRelease[];
  record: { metadata: { name: string; uid: string }; spec: { lock?: { replica: string }; [field: string]: unknown } };
  revisions: { metadata: { name: string }; payload: object }[];
  objects: TestManifest[];
}

const read = (path: string): string => readFileSync(new URL(path, import.meta.url), 'utf8');
const shared = parse(read('shared.yaml')) as {
  capturedAt: string;
  crdUid: string;
  archive: string;
  storedChart: object;
};

export const STATE_NAMES = readdirSync(new URL('states', import.meta.url)).map((file) => file.replace('.yaml', ''));

/** Makes the namespace of this name as it was captured. Returns the state with the UIDs and times that it now has. */
export async function loadState(world: World, namespace: string): Promise<State> {
  let text = movedToNow(read(`states/${namespace}.yaml`));
  const state = (): State => parse(text) as State;
  const remap = (from: string, to: string): void => void (text = text.replaceAll(from, to));

  await createNamespace(world.client, namespace);
  await makeTenant(world.client, namespace, 'default');
  await world.chartInConfigMap(
    { name: 'app', version: '1.0.0', archive: Buffer.from(shared.archive, 'base64') },
    namespace,
  );

  const { releases, record, revisions, objects } = state();
  for (const object of objects) {
    // Helm 4 has applied them, and its next upgrade would conflict with any other field manager.
    await world.apply({ ...object, metadata: { ...object.metadata, namespace } }, { fieldManager: 'helm' });
  }
  for (const { metadata, payload } of revisions) {
    const encoded = gzipSync(JSON.stringify({ ...payload, chart: shared.storedChart })).toString('base64');
    const secret = {
      metadata: { ...metadata, namespace },
      type: 'helm.sh/release.v1',
      stringData: { release: encoded },
    };
    await createStrictly(world.client, Secrets, secret);
  }
  for (const release of releases) remap(release.metadata.uid, await createRelease(world, namespace, release));

  const crd = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', name: 'releases.belay.dev' };
  remap(shared.crdUid, (await world.get(crd))?.metadata.uid ?? '');
  // The record names its own UID, which is known only once it exists.
  const { name, uid } = record.metadata;
  remap(uid, (await createStrictly(world.client, Ownerships, { metadata: { name }, spec: record.spec })).metadata.uid);
  await patchStrictly(world, `${collectionOf(Ownerships)}/${name}`, { spec: state().record.spec });

  if (record.spec.lock) await createShortLease(world, record.spec.lock.replica);
  return state();
}

/** The validation is strict, so a field that today's CRDs would drop fails the test. */
async function patchStrictly({ client }: World, path: string, body: object): Promise<void> {
  const contentType = 'application/merge-patch+json';
  await client.request({ method: 'PATCH', path, query: { fieldValidation: 'Strict' }, contentType, body });
}

/** Creates a Release at its captured generation, which its status refers to. Returns its UID. */
async function createRelease(world: World, namespace: string, release: StoredRelease): Promise<string> {
  const { spec, status } = release;
  const { uid: _uid, generation, deletionTimestamp, ...metadata } = release.metadata;
  const path = `${collectionOf(Releases, namespace)}/${metadata.name}`;
  // Each edit of the spec raises the generation by one, and so does a deletion.
  const edits = generation - (deletionTimestamp ? 2 : 1);
  const specWith = (editsLeft: number): object => (editsLeft ? { ...spec, interval: `${editsLeft}h` } : spec);

  const created = await createStrictly(world.client, Releases, {
    metadata: { ...metadata, namespace },
    spec: specWith(edits),
  });
  for (let left = edits - 1; left >= 0; left--) await patchStrictly(world, path, { spec: specWith(left) });
  await patchStrictly(world, `${path}/status`, { status });
  if (deletionTimestamp) await world.client.request({ method: 'DELETE', path });
  return created.metadata.uid;
}

/** The killed replica's Lease lasts one second here, so that the test does not wait for it. */
function createShortLease(world: World, replica: string): Promise<unknown> {
  return world.apply({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: BELAY_NAMESPACE, name: replica, labels: { 'belay.dev/app': replica.split('-')[0] } },
    spec: { holderIdentity: replica, leaseDurationSeconds: 1 },
  });
}

/** Moves the times in a state as if it had just been captured. */
function movedToNow(text: string): string {
  const seconds = Math.floor((Date.now() - Date.parse(shared.capturedAt)) / 1000);
  const moved = (time: string): string => new Date(Date.parse(`${time}Z`) + seconds * 1000).toISOString().slice(0, 19);
  return text
    .replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d/g, moved)
    .replace(/(?<=(?:created|modified)At: ['"])\d+/g, (epoch) => String(Number(epoch) + seconds));
}
