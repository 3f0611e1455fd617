import { expect, test } from 'vitest';
import { anEvent, WEB } from '../fixtures';
import { usable } from './observe';

test.each([
  [{}, 1],
  [{ object: { kind: 'ClusterRole', name: 'system:x', uid: '' } }, 1],
  [{ reason: 'r'.repeat(254) }, 0],
  [{ reason: '<!channel>' }, 0],
  [{ object: { ...WEB, name: '..' } }, 0],
  [{ object: { ...WEB, name: 'web/status' } }, 0],
  [{ revision: 1e30 }, 0],
])('of an event with %j, %i is used', (fields, count) => {
  expect(usable({ ...anEvent(fields), source: '' })).toHaveLength(count);
});
