import fc from 'fast-check';
import { expect, test } from 'vitest';
import { EVENT_TYPES } from './event';
import { matchesFilter, subjectOf, subjectsOfFilter } from './subject';

const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...'.*> \t\r\n\0a') }),
  fc.constant('x'.repeat(5000)),
);
const object = fc.record({ kind: text, namespace: fc.option(text, { nil: undefined }), name: text, uid: text });

test.each([
  [{ kind: 'Release', namespace: 'shop', name: 'web' }, 'release.shop.web'],
  [{ kind: 'HelmRelease', namespace: 'shop', name: 'web.example.com' }, 'helmrelease.shop.web_example_com'],
  [{ kind: 'ClusterRole', name: 'system:viewer' }, 'clusterrole._.system:viewer'],
  [{ kind: 'ClusterRole', namespace: '', name: '> *' }, 'clusterrole._.___'],
])('the subject of %j ends in %s', (ref, ending) => {
  expect(subjectOf({ type: 'ownership.released', object: { ...ref, uid: 'u' } })).toBe(
    `belay.v1.ownership.released.${ending}`,
  );
});

test('whatever the names, a subject is seven short tokens with no whitespace or wildcard', () => {
  fc.assert(
    fc.property(fc.constantFrom(...EVENT_TYPES), object, (type, ref) => {
      const tokens = subjectOf({ type, object: ref }).split('.');
      expect(tokens).toHaveLength(7);
      for (const token of tokens) expect(token).toMatch(/^[^\s*>\p{Cc}]{1,253}$/u);
    }),
  );
});

test("a filter made of an object's names selects that object's subject, and adds no wildcard", () => {
  fc.assert(
    fc.property(object, (ref) => {
      const filter = { ...ref, namespace: ref.namespace ?? '' };
      const subject = subjectOf({ type: 'release.failed', object: ref });
      expect(subjectsOfFilter(filter)).toBe(subject.replace('release.failed', '*.*'));
      expect(matchesFilter({ object: ref }, filter)).toBe(true);
    }),
  );
});
