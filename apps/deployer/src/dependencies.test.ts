import { expect, test } from 'vitest';
import { observeDependencies } from './dependencies';

const tenancy = { namespace: 'belay-system', trustedNamespaces: [] };
const STATUS = { Deployed: 'True', Progressing: 'Unknown' };

const releaseOf = (name, reason, ...dependencies) => ({
  metadata: { namespace: 'shop', name, generation: 1 },
  spec: { dependsOn: dependencies.map((each) => ({ name: each })) },
  status: {
    observedGeneration: 1,
    cause: reason === 'ObjectNotReady' ? { type: 'DependencyNotReady', object: { kind: 'Secret' } } : { type: reason },
    conditions: [{ type: 'Ready', status: STATUS[reason] ?? 'False', reason }],
  },
});

test.each([
  ['is still Ready', ['Deployed'], undefined, true],
  ['is being upgraded', ['Progressing'], undefined, true],
  ['has failed', ['UpgradeFailed'], undefined, false],
  ['waits for one that is being upgraded', ['DependencyNotReady', 'disk'], ['Progressing'], true],
  ['waits for one that has failed', ['DependencyNotReady', 'disk'], ['UpgradeFailed'], false],
  ['waits for one that is missing', ['DependencyNotReady', 'disk'], undefined, false],
  ['waits for an object', ['ObjectNotReady'], undefined, false],
  ['waits in a cycle', ['DependencyNotReady', 'disk'], ['DependencyNotReady', 'db'], false],
])("whether a Release waits for its dependency's changed dependency, which %s", async (_, db, disk, waits) => {
  const all = [
    releaseOf('api', 'Deployed', 'db'),
    releaseOf('db', ...db),
    ...(disk ? [releaseOf('disk', ...disk)] : []),
  ];
  const cached = ({ name }) => all.find(({ metadata }) => metadata.name === name);
  const caches = { releases: { cached }, release: async (_source, key) => cached(key) };
  const web = releaseOf('web', 'Deployed', 'api');

  const { unmet } = await observeDependencies(caches, 'live', web, tenancy, async (key) => key !== 'shop/api');
  expect(unmet).toEqual(waits ? ['Release shop/api has a dependency that goes first'] : []);
});
