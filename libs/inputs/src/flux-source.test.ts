import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { Releases } from '@belay/api';
import { ArtifactOutdated } from '@belay/charts';
import { silentLog, systemClock } from '@belay/k8s';
import { pack } from 'tar-stream';
import { expect, test } from 'vitest';
import { artifactOf } from './flux-source';
import { InputResolver } from './resolver';

const metadata = {
  namespace: 'shop',
  name: 'web',
  uid: '1',
  resourceVersion: '1',
  generation: 1,
  creationTimestamp: '',
};
const release = Releases.schema.parse({ metadata, spec: { chart: { sourceRef: { kind: 'HelmChart', name: 'web' } } } });

async function sourceAt(version: string) {
  const tar = pack();
  // With the time of packing in it, the same version could get two digests.
  tar.entry({ name: 'web/Chart.yaml', mtime: new Date(0) }, `name: web\nversion: ${version}\n`);
  tar.finalize();
  const archive = gzipSync(await buffer(tar));
  const artifact = {
    url: `http://127.0.0.1/${version}`,
    digest: `sha256:${createHash('sha256').update(archive).digest('hex')}`,
  };
  return { metadata, status: { observedGeneration: 1, artifact }, archive };
}

/** Only the artifact of 1.1.0 is still there, and the reader has the source at 1.0.0. */
async function resolve(liveVersion: string) {
  const [stale, newest] = [await sourceAt('1.0.0'), await sourceAt('1.1.0')];
  const relay = async ({ url }) => {
    if (url === newest.status.artifact.url) return newest.archive;
    throw new ArtifactOutdated('it', 'it is gone');
  };
  const client = { get: () => sourceAt(liveVersion) };
  const settings = { namespace: 'belay', trustedNamespaces: [], retryMax: 1000, recheck: 1000 };
  const resolver = new InputResolver({ client, clock: systemClock, log: silentLog, settings, relay });
  return resolver.resolve({ reader: { source: () => stale }, release, history: [], notBefore: 0, log: silentLog });
}

test('an artifact that is gone has its source read again, and is a failure only if that still names it', async () => {
  expect(await resolve('1.1.0')).toMatchObject({ problem: undefined, inputs: { chart: { version: '1.1.0' } } });
  expect(await resolve('1.0.0')).toMatchObject({
    inputs: undefined,
    problem: { permanent: false, message: expect.stringContaining('it is gone') },
  });
});

const notReady = { type: 'Ready', status: 'False', message: 'no artifact available' };

test.each([
  ['is at work', { observedGeneration: 0 }, 'Progressing', 'SourcePending'],
  ['fails on its new spec', { observedGeneration: 0, conditions: [notReady] }, 'ChartUnavailable', 'SourceNotReady'],
  ['has lost its artifact', { observedGeneration: 1, conditions: [notReady] }, 'ChartUnavailable', 'ChartUnavailable'],
])('a source that %s has a cause of its own', async (_, status, reason, type) => {
  const key = { kind: 'HelmChart', namespace: 'shop', name: 'web' };
  expect(await artifactOf({ source: () => ({ metadata, status }) }, release, key, {})).toMatchObject({
    problem: { reason, cause: { type, object: key }, permanent: false },
  });
});
