import { expect, test } from 'vitest';
import { claimBy, revision } from '../fixtures';
import { decideWaitedAs } from './decide';

const owner = claimBy('web');
const history = [revision(1, 'deployed')];
const inherited = [revision(1, 'deployed', { by: 'successor' })];

test.each([
  ['an adopter that waits for the owner is annotated', { adopt: true }, [owner], history, 'set'],
  ['once', { adopt: true, waitedAs: 'uid-successor' }, [owner], history, undefined],
  ['a waiter that does not ask to adopt is not', {}, [owner], history, undefined],
  ['nor an adopter with nobody before it', { adopt: true }, [], history, undefined],
  [
    'a restored waiter keeps its old annotation while the owner is missing',
    { waitedAs: 'old' },
    [],
    history,
    undefined,
  ],
  ['and while the storage is', { waitedAs: 'old' }, [], [], undefined],
  ['and while its cluster is out of reach', { waitedAs: 'old' }, [owner], undefined, undefined],
  ['and gets a new one when the owner is back', { waitedAs: 'old' }, [owner], history, 'set'],
  ['the annotation comes off when the release is its own', { waitedAs: 'uid-successor' }, [], inherited, 'remove'],
  ['an adopter that never waited has none to lose', { adopt: true }, [], inherited, undefined],
])('%s', (_, change, others, history, expected) => {
  const claim = claimBy('successor', change);
  expect(decideWaitedAs({ claim, claims: [claim, ...others], history })).toBe(expected);
});
