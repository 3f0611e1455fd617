import { expect, test } from 'vitest';
import { score } from './score';

const SOURCE = `function decide(facts) {
  if (facts.tags.includes('held')) return wait('it is held');
  if (facts.isLate) { log('late'); return stop(); }
  const pace = has('fast') ? 'quickly' : 'slowly';
  const isDue = facts.now - facts.since > 5;
  const name = facts.name ?? 'nobody';
  return act('it is time');
}`;

function mutant(text, status = 'Survived', more = {}) {
  const lines = SOURCE.split('\n');
  const line = lines.findIndex((each) => each.includes(text));
  const at = (offset) => ({ line: line + 1, column: lines[line].indexOf(text) + offset + 1 });
  const location = { start: at(0), end: at(text.length) };
  return { fileName: 'decide.ts', location, mutatorName: 'StringLiteral', replacement: '""', status, ...more };
}
const killed = (count) => Array(count).fill(mutant("'held'", 'Killed'));
const scoreOf = (...mutants) => score(mutants, () => SOURCE);

test.each([
  ["inside an if's condition", mutant("'held'"), false],
  ['inside the condition of a ternary', mutant("'fast'"), false],
  ['inside a comparison', mutant('facts.now - facts.since'), false],
  ['inside an early return', mutant("'it is held'"), false],
  ['that empties the block of one', mutant("{ log('late'); return stop(); }"), false],
  ['of a logical operator', mutant("facts.name ?? 'nobody'", 'Survived', { mutatorName: 'LogicalOperator' }), false],
  ['in a guard that no test reaches', mutant("'held'", 'NoCoverage'), false],
  ['in a guard that only ran out of time', mutant("'held'", 'Timeout'), false],
  ['in a guard that broke the runner', mutant("'held'", 'RuntimeError'), false],
  ['in a guard that a comment disables', mutant("'held'", 'Ignored'), false],
  ['in a guard that loops for ever', mutant("'held'", 'Timeout', { statusReason: 'Hit limit reached (9/8)' }), true],
  ['in a branch of a ternary', mutant("'slowly'"), true],
  ['in a default', mutant("'nobody'"), true],
  ['in the last return', mutant("'it is time'"), true],
])('whether a run passes with a mutant %s', (_, one, hasPassed) => {
  expect(scoreOf(one, ...killed(99)).hasPassed).toBe(hasPassed);
});

test('a run needs nine kills in ten, and at least one mutant', () => {
  const runs = [9, 8].map((count) => scoreOf(mutant("'slowly'"), ...killed(count)));
  expect([...runs, scoreOf()].map(({ hasPassed }) => hasPassed)).toEqual([true, false, false]);
});

test('a survivor is listed with its place and its change', () => {
  expect(scoreOf(mutant("'fast'"), ...killed(2)).lines.slice(0, 2)).toEqual([
    `decide.ts:4:20 Survived in a guard: 'fast' → ""`,
    '2 of 3 mutants killed (66.6%). 3 are in guards, of which 1 survived.',
  ]);
});
