import { describe, expect, test } from 'vitest';
import { findFluxOrphan, fluxClaimsOn, fluxOwnerOf } from './flux-claims';

const through = (name, key = 'value') => ({ access: { kubeConfig: { namespace: 'shop', name, key } } });
const storage = { namespace: 'shop', name: 'web' };
const LOCAL = { owner: { namespace: 'shop' }, storage, cluster: 'local', access: {} };
const REMOTE = { ...LOCAL, cluster: 'edge', ...through('edge') };

/** `reaches` is the cluster that answers to its kubeconfig, if any does. */
const helmRelease = (name, change = {}) => ({ ...LOCAL, owner: { namespace: 'shop', name }, ...change });
const remote = (change) => helmRelease('a', { cluster: undefined, ...through('other'), ...change });
const fluxRecord = (spec = {}) => ({
  metadata: { name: 'shop.web' },
  spec: { owner: { kind: 'HelmRelease', name: 'gone' }, phase: 'Owned', release: { cluster: 'local' }, ...spec },
});

function fleetOf({ live = [], cached = live, records = [], liveRecords = records }: any) {
  return {
    flux: {
      listOn: () => live,
      cachedOn: () => cached,
      modeOf: (_, { mode = 'observe' }) => mode,
      admit: (claim) => (claim.isRefused ? { ok: false } : { ok: true, claim }),
    },
    inCluster: ({ reaches }, ask) => reaches && ask({ id: reaches }),
    cachedFluxRecordsOn: () => records,
    record: (_, name) => liveRecords.find(({ metadata }) => metadata.name === name),
  };
}

describe('a HelmRelease of the same release name', () => {
  // prettier-ignore
  test.each([
    ['contests a local release', LOCAL, helmRelease('a'), true],
    ['does not while its mode is off', LOCAL, helmRelease('a', { mode: 'off' }), false],
    ['nor without the permissions', LOCAL, helmRelease('a', { isRefused: true }), false],
    ['nor, being local, a remote release', REMOTE, helmRelease('a'), false],
    ['nor, being remote, a local one, whatever its cluster answers', LOCAL, remote({ reaches: 'local' }), false],
    ['contests through the same kubeconfig, with no answer needed', REMOTE, remote(through('edge')), true],
    ['and through another that reaches the same cluster', REMOTE, remote({ reaches: 'edge' }), true],
    ['not through one that reaches another', REMOTE, remote({ reaches: 'far' }), false],
    ['not through another key of the same Secret', REMOTE, remote({ ...through('edge', 'far'), reaches: 'far' }), false],
    ['not through one that gets no answer', REMOTE, remote({}), false],
    ["contests within its tenant's namespace", REMOTE, remote({ reaches: 'edge', scope: 'shop' }), true],
    ['and not beyond it', REMOTE, remote({ reaches: 'edge', scope: 'bank' }), false],
  ])('%s', async (_, stake, claim, contests) => {
    expect(await fluxClaimsOn(fleetOf({ live: [claim] }), 'live', stake)).toEqual(contests ? [claim] : []);
  });
});

// prettier-ignore
test.each([
  ['nobody where Flux has nothing', {}, 'live', undefined],
  ['the first HelmRelease by name', { live: ['b', 'a', 'c'].map((name) => helmRelease(name)), records: [fluxRecord()] }, 'live', 'a'],
  ['one that the cache has not seen yet, when it looks live', { live: [helmRelease('a')], cached: [] }, 'live', 'a'],
  ['none that the cache has not seen, in a cached check', { live: [helmRelease('a')], cached: [] }, 'cached', undefined],
  ['one that has gone, until its record says how', { records: [fluxRecord()] }, 'live', 'gone'],
  ['none that is on record as orphaned', { records: [fluxRecord({ phase: 'Orphaned' })] }, 'live', undefined],
  ['none whose record is only in the cache', { records: [fluxRecord()], liveRecords: [] }, 'live', undefined],
  ['none on record in another cluster', { records: [fluxRecord({ release: { cluster: 'edge' } })] }, 'live', undefined],
  ["none on record in another tenant's scope", { records: [fluxRecord({ scope: 'bank' })] }, 'live', undefined],
])('a Release yields to %s', async (_, world, source, name) => {
  expect((await fluxOwnerOf(fleetOf(world), source, LOCAL))?.name).toBe(name);
});

test.each([
  ["is Flux's orphan, with its objects here", {}, true],
  ['is not while Flux drives it', { phase: 'Owned' }, false],
  ["is not a Release's orphan", { owner: { kind: 'Release' } }, false],
  ['is not one with no objects on record', { inventory: undefined }, false],
  ['is not one with its objects elsewhere', { targetNamespace: 'bank' }, false],
])('a stranded release %s', async (_, change, isFound) => {
  const orphan = fluxRecord({ phase: 'Orphaned', inventory: {}, targetNamespace: 'shop', ...change });
  expect(await findFluxOrphan(fleetOf({ records: [orphan] }), 'live', LOCAL)).toBe(isFound ? orphan : undefined);
});

test('a record that has gone since it was cached strands nothing', async () => {
  const orphan = fluxRecord({ phase: 'Orphaned', inventory: {}, targetNamespace: 'shop' });
  expect(await findFluxOrphan(fleetOf({ records: [orphan], liveRecords: [] }), 'live', LOCAL)).toBeUndefined();
});
