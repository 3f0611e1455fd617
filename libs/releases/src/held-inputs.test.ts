import { ACCEPT_ANNOTATION } from '@belay/api';
import { expect, test } from 'vitest';
import { awaitingAcceptance, heldInput } from './held-inputs';

const [a, b] = ['a', 'b'].map((change) => ({ change, id: `id-${change}` }));

test('a change keeps its id while the status lists it, and gets another when it comes again', () => {
  const at = (resourceVersion, heldInputs?) =>
    heldInput({ metadata: { resourceVersion }, status: { heldInputs } }, 'b');
  expect(at('1', [a, b])).toBe(b);
  expect(at('1')).toEqual({ change: 'b', id: expect.stringMatching(/^[0-9a-f]{12}$/) });
  expect(at('2', [a]).id).not.toBe(at('1').id);
});

test.each([
  [undefined, [a, b], [a, b]],
  [{}, [a], [a]],
  [{ [ACCEPT_ANNOTATION]: 'id-c,id-a' }, [a, b], [b]],
  [{}, undefined, []],
])('with the annotations %j, of %j these await acceptance: %j', (annotations, heldInputs, expected) => {
  expect(awaitingAcceptance({ metadata: { annotations }, status: { heldInputs } })).toEqual(expected);
});
