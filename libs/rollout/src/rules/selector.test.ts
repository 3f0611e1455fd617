import { expect, test } from 'vitest';
import { selects, stageIndexOf, stagesOf } from './selector';

const exists = { matchExpressions: [{ key: 'env', operator: 'Exists' }] };

test.each([
  [{}, false],
  [{ matchLabels: {}, matchExpressions: [] }, false],
  [{ matchLabels: { env: 'prod' } }, true],
  [{ matchLabels: { env: 'test' } }, false],
  [exists, true],
  [{ ...exists, matchLabels: { env: 'prod' } }, true],
])('%j selects a production cluster: %s', (selector, isSelected) =>
  expect(selects(selector, { env: 'prod' })).toBe(isSelected),
);

test('every member is in the first stage that selects it, or in the last', () => {
  const named = [
    { name: 'a', selector: { matchLabels: { env: 'test' } } },
    { name: 'b', selector: exists },
  ];
  const stages = stagesOf({ stages: named });
  expect(stages).toEqual([...named, { name: '(others)', soak: '0s', approval: 'Automatic' }]);
  expect([{ env: 'test' }, { env: 'prod' }, {}].map((labels) => stageIndexOf(stages, labels))).toEqual([0, 1, 2]);
  expect(stagesOf().map(({ name }) => name)).toEqual(['(others)']);
  expect(stagesOf({ stages: [named[0], { name: 'rest' }] })).toHaveLength(2);
});
