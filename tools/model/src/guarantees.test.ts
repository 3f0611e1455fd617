import { withSpec } from '@belay/releases';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RULES, type Rules } from './rules';
import { NAMES, simulate, SLOTS, type Step } from './simulate';

const name = fc.constantFrom(...NAMES);
const slot = fc.nat(SLOTS.length - 1);
const rarely = (usual, rare) => fc.oneof({ arbitrary: fc.constant(usual), weight: 4 }, fc.constant(rare));
const wish = fc.record({
  chart: rarely('web', 'other'),
  value: fc.nat(1),
  policy: rarely('Uninstall', 'Orphan'),
  adopt: rarely(false, true),
});
const action = (weight, what, fields = {}) => ({ weight, arbitrary: fc.record({ do: fc.constant(what), ...fields }) });
const step = fc.oneof(
  action(120, 'run', { slot, name, requests: fc.integer({ min: 1, max: 12 }), cached: fc.subarray(NAMES) }),
  action(16, 'create', { name, wish }),
  action(12, 'delete', { name }),
  action(10, 'round'),
  action(8, 'crash', { slot }),
  action(4, 'edit', { name, value: fc.nat(2) }),
  action(2, 'strip finalizer', { name }),
  action(1, 'lose record'),
  action(1, 'delete CRD'),
) as fc.Arbitrary<Step>;

const history = fc.array(step, { maxLength: 150, size: 'max' });

// Two deployers in step: chance alone takes long to find that.
const inStep: Step[] = [
  { do: 'create', name: 'a', wish: { chart: 'web', value: 0, policy: 'Uninstall', adopt: false } },
  { do: 'run', slot: 0, name: 'a', requests: 9, cached: ['a'] },
  ...Array.from({ length: 24 }, (_, turn): Step => ({
    do: 'run',
    slot: 2 + (turn % 2),
    name: 'a',
    requests: 1,
    cached: [],
  })),
];

const numRuns = Number(process.env.BELAY_MODEL_RUNS ?? 1500);
const holdsUnder = (rules: Rules) => fc.property(history, (steps) => simulate(steps, rules));

test('the four guarantees hold in any order of creates, deletes, crashes and stale reads', { timeout: 0 }, () => {
  fc.assert(holdsUnder(RULES), { numRuns, examples: [[inStep]] });
});

const afterOrphan = (name: string, change): Step[] => [
  { do: 'create', name: 'a', wish: { chart: 'web', value: 0, policy: 'Orphan', adopt: false } },
  ...Array.from({ length: 3 }, (): Step => ({ do: 'round' })),
  { do: 'delete', name: 'a' },
  ...(name === 'a' ? Array.from({ length: 3 }, (): Step => ({ do: 'round' })) : []),
  { do: 'create', name, wish: { chart: 'web', value: 0, policy: 'Uninstall', adopt: false, ...change } },
];
const handsOff = [afterOrphan('b', { value: 1 }), afterOrphan('a', { chart: 'other' })];

test.each(handsOff.map((steps) => [steps]))('an orphan is left alone by other inputs, example %#', (steps) => {
  expect(() => simulate(steps, RULES)).not.toThrow();
});

const samples = [inStep, ...handsOff, ...fc.sample(history, 600)];
const { decideDeletion, decideOwnership, withComparison } = RULES;
const flattering = (change): Partial<Rules> => ({
  withComparison: (facts, chart) => {
    const compared = withComparison(facts, chart);
    const { existing } = compared.claim;
    return { ...compared, claim: { ...compared.claim, existing: existing && { ...existing, ...change } } };
  },
});

test.each<[string, RegExp, Partial<Rules>]>([
  ['a lock that anyone can take', /^One owner/, { locked: (live, _, lock) => withSpec(live, { lock }) }],
  ['a comparison that finds all inputs equal', /^Hands off: . inherits/, flattering({ sameInputs: true })],
  ['a comparison that overlooks the stored chart', /^Hands off: . replaces/, flattering({ chartName: '' })],
  [
    'an uninstall that overlooks heirs',
    /^No surprise uninstall: . was waiting/,
    { decideDeletion: (facts) => decideDeletion({ ...facts, succession: {} }) },
  ],
  [
    'an uninstall that overlooks the deletion of the CRD',
    /^No surprise uninstall: no user deleted/,
    { decideDeletion: (facts) => decideDeletion({ ...facts, crdUid: facts.crdUid ?? 'still there' }) },
  ],
  [
    'a finalizer that goes on before anything is stored',
    /^Deletable/,
    {
      decideProtection: (facts) => (facts.claim.hasFinalizer ? { action: 'rest' } : { action: 'protect', reason: '' }),
    },
  ],
  [
    'a record that goes with its vanished owner',
    /^No orphan/,
    {
      decideOwnership: (facts) => {
        const decision = decideOwnership(facts);
        return 'reason' in decision && decision.reason === 'it has vanished'
          ? { action: 'vacate', reason: '' }
          : decision;
      },
    },
  ],
])('the checks catch %s', (_, violation, broken) => {
  const isCaught = samples.some((steps) => {
    try {
      simulate(steps, { ...RULES, ...broken });
      return false;
    } catch (error) {
      return violation.test((error as Error).message);
    }
  });
  expect(isCaught).toBe(true);
});
