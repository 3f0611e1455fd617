import { STORAGE_LABEL, type Ownership } from '@belay/api';
import type { Revision } from '@belay/helm';
import { expect, test } from 'vitest';
import { labelledOwner } from '../storage-labels';
import { hasMovedTo, isHeldByFlux, withoutStaleOwnerLabels } from './record';

/** Helm copies the labels of revision `labelledAs` to later ones. */
const revision = (number: number, labelledAs: number) =>
  ({
    number,
    uid: `uid-${number}`,
    status: 'deployed',
    labels: { [STORAGE_LABEL.revision]: String(labelledAs), [STORAGE_LABEL.owner]: `owner-${labelledAs}` },
  }) as unknown as Revision;
const record = (kind: string, fluxRevision?: string) => ({ spec: { owner: { kind }, fluxRevision } }) as Ownership;

const upgraded = [revision(1, 1), revision(2, 1)];

test.each([
  ["a person upgraded a Release's", upgraded, record('Release'), 'owner-1'],
  ['a HelmRelease came, and made no revision', [revision(1, 1)], record('HelmRelease'), 'owner-1'],
  ['a HelmRelease upgraded it', upgraded, record('HelmRelease'), undefined],
  ['an adopter has the record, and has not upgraded yet', upgraded, record('Release', 'uid-2'), undefined],
  ['the adopter has upgraded', [...upgraded, revision(3, 3)], record('Release', 'uid-2'), 'owner-3'],
  ['the first revision is the last that Flux had', [revision(1, 1)], record('Release', 'uid-1'), undefined],
  ['a HelmRelease upgraded it, and only that revision is kept', [revision(5, 1)], record('HelmRelease'), undefined],
  ['there is no record', upgraded, undefined, 'owner-1'],
  ['it was installed anew', [revision(1, 1)], record('Release', 'uid-of-old'), 'owner-1'],
])('whose owner label counts when %s', (_, history, spec, owner) => {
  expect(labelledOwner(withoutStaleOwnerLabels(history, spec))).toBe(owner);
});

test('a history that Flux never had is not copied', () => {
  expect(withoutStaleOwnerLabels(upgraded, record('Release'))).toBe(upgraded);
});

test.each([
  ['HelmRelease', 'Owned', true],
  ['HelmRelease', 'Orphaned', false],
  ['Release', 'Owned', false],
  [undefined, undefined, false],
])("a %s's record that is %s is held by Flux: %s", (kind, phase, expected) => {
  expect(isHeldByFlux(kind && { spec: { owner: { kind }, phase } })).toBe(expected);
});

const release = { cluster: 'local', namespace: 'shop', name: 'web' };

test.each([
  ['has deployed to the same target', {}, true],
  ['is in the same scope', { scope: 'team' }, true],
  ['is in another scope', { scope: 'other' }, false],
  ['is an orphan', { phase: 'Orphaned' }, false],
  ['has no inventory', { inventory: undefined }, false],
  ['has no objects', { inventory: { objects: [] } }, false],
  ['is in another cluster', { release: { ...release, cluster: 'edge' } }, false],
  ['has the same storage', { release: { ...release, namespace: 'flux' }, targetNamespace: 'shop' }, false],
  ['has another target', { targetNamespace: 'bank' }, false],
])('whether a release has moved to a record that %s', (_, change, expected) => {
  const before = { release: { ...release, namespace: 'flux' }, targetNamespace: 'shop', scope: 'team' };
  const other = { release, phase: 'Owned', inventory: { objects: [{}] }, ...change };
  expect(hasMovedTo({ spec: before }, { spec: other })).toBe(expected);
});
