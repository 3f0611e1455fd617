import { expect, test } from 'vitest';
import { asOrphan, describeOrphan } from './orphan';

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

test.each([
  [[], ''],
  [[{ apiVersion: 'v1', kind: 'Service', namespace: 'shop', name: 'web' }], ' Left behind: Service shop/web.'],
])('the message of an orphan says why, and lists %j', (leftovers, list) => {
  const message = describeOrphan({ namespace: 'shop', name: 'web' }, 'its owner vanished', leftovers);
  expect(message).toBe(`Helm release shop/web is orphaned: its owner vanished.${list}`);
});
