import { expect, test } from 'vitest';
import { asOrphan } from './orphan';

const [a, b] = ['a', 'b'].map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', name }));
const inventory = { objects: [b] };

test.each([
  [undefined, [b]],
  [
    [a, b],
    [a, b],
  ],
])('an orphaning adds to the leftovers %j, and drops what was about the owner', (before, leftovers) => {
  const spec = {
    leftovers: before,
    attempts: {},
    intent: {},
    uninstall: 'Purging',
    previousOwner: {},
    inheritedStamp: 'a',
  };
  expect({ ...spec, ...asOrphan(spec, { objects: [b], inventory }, 'it left', 0) }).toEqual({
    phase: 'Orphaned',
    orphaned: { at: '1970-01-01T00:00:00Z', because: 'it left' },
    leftovers,
    inventory,
  });
});
