import { INSTANCE_ANNOTATION, INSTANCE_LABEL } from '@belay/api';
import { expect, test } from 'vitest';
import { entryDigest, linkOf } from './catalog-link';

const link = { group: 'example.com', kind: 'Database', name: 'orders' };
const labels = Object.fromEntries(Object.entries(link).map(([field, value]) => [INSTANCE_LABEL[field], value]));
const annotations = { [INSTANCE_ANNOTATION.uid]: 'uid-1' };

test('a Release is linked to an instance only by all three labels and the annotation', () => {
  expect(linkOf({ metadata: { labels, annotations } })).toEqual(link);
  const lacking = Object.keys(labels).map((label) => ({ labels: { ...labels, [label]: undefined }, annotations }));
  for (const metadata of [{ labels }, { annotations }, ...lacking]) expect(linkOf({ metadata })).toBeUndefined();
});

test.each([
  [{ releasePrefix: 'db-' }, true],
  [{ overrideValues: { a: 1 } }, true],
  [{ overrideValues: {} }, false],
  [{ chart: { name: 'other' } }, false],
])("%j changes an entry's digest: %s", (change, expected) => {
  expect(entryDigest({ spec: { ...link, ...change } }) !== entryDigest({ spec: link })).toBe(expected);
});
