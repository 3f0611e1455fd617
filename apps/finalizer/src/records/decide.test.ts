import { expect, test } from 'vitest';
import { claimBy, ownerNamed, recordOf } from '../fixtures';
import { decideRecord, type Facts } from './decide';

const releasing = recordOf('web', { phase: 'Releasing' });
const orphan = recordOf('web', { phase: 'Orphaned' });
const owner = { ...ownerNamed('web'), kind: 'HelmRelease' };
const terminating = claimBy('web', { terminating: true });

test.each<[string, Facts, string]>([
  ['a deletion whose Release is gone is finished', { record: releasing }, 'finish deletion'],
  ['one whose Release is still there is left to that', { record: releasing, claim: terminating }, 'none'],
  ['one that has ended needs nothing', { record: recordOf('web', { phase: 'Releasing', uninstall: 'Done' }) }, 'none'],
  ['an orphan is kept up to date', { record: orphan }, 'update orphan'],
  ['also beside a new Release of the same name', { record: orphan, claim: claimBy('web') }, 'update orphan'],
  ['but not before its owner has gone', { record: orphan, claim: terminating }, 'none'],
  ["a HelmRelease's record stays while Flux has the release", { record: recordOf('web', { owner }) }, 'none'],
  ['and ends when Flux has left it', { record: recordOf('web', { owner }), isLeftByFlux: true }, 'end Flux record'],
  ["a HelmRelease's orphan is an orphan", { record: recordOf('web', { owner, phase: 'Orphaned' }) }, 'update orphan'],
])('%s', (_, facts, expected) => {
  expect(decideRecord(facts)).toBe(expected);
});
