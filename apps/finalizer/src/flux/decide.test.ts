import { expect, test } from 'vitest';
import { decideFluxFinalizer, type Facts } from './decide';

const lost = (mode, wasReported = false): Facts => ({ finalizer: 'lost', mode, wasReported });

test.each<[string, Facts, string]>([
  ['a lost finalizer is put back in enforce', lost('enforce'), 'restore'],
  ['even if it was reported before', lost('enforce', true), 'restore'],
  ['it is reported in observe', lost('observe'), 'report'],
  ['but only once', lost('observe', true), 'none'],
  ['it is ignored in off', lost('off'), 'none'],
  ["a restored one is Flux's to remove", { finalizer: 'restored', isFluxBeingRemoved: false }, 'wait'],
  ['unless Flux is being removed', { finalizer: 'restored', isFluxBeingRemoved: true }, 'remove'],
])('%s', (_, facts, expected) => {
  expect(decideFluxFinalizer(facts)).toBe(expected);
});
