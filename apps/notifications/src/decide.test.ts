import { expect, test } from 'vitest';
import { decide, type Facts } from './decide';

const event = { message: 'It is deployed.', revision: 2 };

test.each<[string, Facts['live'], string, string]>([
  ['the current revision is announced', { revision: 2 }, 'announce', 'It is deployed.'],
  ['a revision that the status does not show yet is announced', { revision: 1 }, 'announce', 'It is deployed.'],
  ['an overtaken revision is skipped', { revision: 3 }, 'skip', 'Revision 3 has followed since.'],
  ['a Release that is gone is said to be', 'gone', 'announce', 'It is deployed. The Release is gone.'],
  ['an event about another kind is announced', undefined, 'announce', 'It is deployed.'],
])('%s', (_, live, action, reason) => {
  expect(decide({ event, live })).toEqual({ action, reason });
});
