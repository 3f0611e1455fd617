import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pickOwner } from './rendezvous';

const members = fc.uniqueArray(fc.stringMatching(/^[a-z0-9-]{1,20}$/), { minLength: 2, maxLength: 6 });

test('replicas agree on the owner of a key, in whatever order they know each other', () => {
  fc.assert(
    fc.property(members, fc.string(), (all, key) => {
      expect(all).toContain(pickOwner(all, key));
      expect(pickOwner(all.toReversed(), key)).toBe(pickOwner(all, key));
    }),
  );
});

test('an owner keeps its key whichever others it stops seeing, so no partial view leaves a key unowned', () => {
  fc.assert(
    fc.property(members, fc.string(), fc.func(fc.boolean()), (all, key, sees) => {
      const owner = pickOwner(all, key);
      const view = all.filter((member) => member === owner || sees(member));
      expect(pickOwner(view, key)).toBe(owner);
    }),
  );
});

test('keys that differ in a digit are spread evenly', () => {
  const all = ['deployer-1', 'deployer-2', 'deployer-3'];
  const owners = Array.from({ length: 3000 }, (_, index) => pickOwner(all, `shop/web-${index}`));
  for (const member of all) expect(owners.filter((owner) => owner === member).length).toBeGreaterThan(900);
});
