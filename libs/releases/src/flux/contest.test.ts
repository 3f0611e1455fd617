import { STAMP, type Ownership } from '@belay/api';
import type { Revision } from '@belay/helm';
import { expect, test } from 'vitest';
import { stampedOwner } from '../stamp';
import { withoutVoidStamps } from './contest';

/** Helm copies the labels of revision `stampedAs` to later ones. */
const revision = (number: number, stampedAs: number) =>
  ({
    number,
    uid: `uid-${number}`,
    status: 'deployed',
    labels: { [STAMP.revision]: String(stampedAs), [STAMP.owner]: `owner-${stampedAs}` },
  }) as unknown as Revision;
const record = (kind: string, fluxRevision?: string) => ({ spec: { owner: { kind }, fluxRevision } }) as Ownership;

const upgraded = [revision(1, 1), revision(2, 1)];

test.each([
  ["a person upgraded a Release's", upgraded, record('Release'), 'owner-1'],
  ['a HelmRelease came, and made no revision', [revision(1, 1)], record('HelmRelease'), 'owner-1'],
  ['a HelmRelease upgraded it', upgraded, record('HelmRelease'), undefined],
  ['an adopter has the record, and has not upgraded yet', upgraded, record('Release', 'uid-2'), undefined],
  ['the adopter has upgraded', [...upgraded, revision(3, 3)], record('Release', 'uid-2'), 'owner-3'],
  ['it was installed anew', [revision(1, 1)], record('Release', 'uid-of-old'), 'owner-1'],
])('whose stamp counts when %s', (_, history, spec, owner) => {
  expect(stampedOwner(withoutVoidStamps(history, spec))).toBe(owner);
});
