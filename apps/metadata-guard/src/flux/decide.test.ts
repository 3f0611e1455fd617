import { sampleHelmRelease, suspendedBy, SUSPENDED_MARKER } from '@belay/flux';
import { expect, test } from 'vitest';
import { decide, effectOf } from './decide';

const plain = sampleHelmRelease();
const suspended = sampleHelmRelease({ spec: { suspend: true } });
const inRepair = sampleHelmRelease({
  metadata: { annotations: { [SUSPENDED_MARKER]: 'true' }, managedFields: suspendedBy('belay-plunger') },
  spec: { suspend: true },
});
const twin = [sampleHelmRelease({ metadata: { name: 'twin' } })];
const stranger = [sampleHelmRelease({ metadata: { namespace: 'platform', name: 'secret-plan' } })];
const tenancy = { namespace: 'belay-system', trustedNamespaces: ['platform'] };

test.each([
  ['CREATE', 'observe', plain, [], 'untouched', /^$/],
  ['CREATE', 'observe', plain, twin, 'warned', /also driven by HelmRelease shop\/twin/],
  ['CREATE', 'enforce', plain, twin, 'denied', /also driven by HelmRelease shop\/twin.*To rename/],
  ['CREATE', 'enforce', plain, stranger, 'denied', /^(?!.*(platform|secret-plan)).*in another namespace/],
  ['CREATE', 'off', plain, twin, 'untouched', /^$/],
  ['DELETE', 'enforce', plain, [], 'untouched', /^$/],
  ['DELETE', 'observe', plain, twin, 'warned', /will uninstall the shared release/],
  ['DELETE', 'enforce', plain, twin, 'denied', /To finish a rename.*: flux suspend helmrelease web -n shop$/],
  ['DELETE', 'enforce', plain, stranger, 'denied', /^(?!.*(platform|secret-plan)).*in another namespace/],
  ['DELETE', 'enforce', suspended, twin, 'warned', /workload will stay/],
  ['DELETE', 'enforce', inRepair, twin, 'denied', /would uninstall it for both/],
  ['UPDATE', 'enforce', suspended, twin, 'denied', /Moving this one would uninstall it/],
  ['UPDATE', 'observe', plain, twin, 'warned', /will uninstall the shared release/],
  ['UPDATE', 'enforce', plain, [], 'untouched', /^$/],
  ['DELETE', 'observe', suspended, twin, 'warned', /^(?!.*shared).*workload will stay/],
  ['DELETE', 'enforce', inRepair, [], 'untouched', /^$/],
  ['DELETE', 'off', suspended, [], 'untouched', /^$/],
] as const)('%s in %s, row %#', (operation, mode, release, sharers, outcome, words) => {
  const effect = { [operation === 'CREATE' ? 'joins' : 'leaves']: { release, sharers } };
  const answer = decide({ operation, mode, ...effect, isNamespaceGoing: false, tenancy });
  expect(answer.outcome).toBe(outcome);
  expect(answer.denial ?? answer.warnings?.join(' ') ?? '').toMatch(words);
});

test('the deletion of a shared one passes when its namespace is going', () => {
  const leaves = { release: plain, sharers: twin };
  expect(decide({ operation: 'DELETE', mode: 'enforce', leaves, isNamespaceGoing: true, tenancy }).outcome).toBe(
    'warned',
  );
});

test('a deletion that takes it off no release passes', () => {
  expect(decide({ operation: 'DELETE', mode: 'enforce', isNamespaceGoing: false, tenancy }).outcome).toBe('untouched');
});

const status = { history: [{ name: 'web' }], storageNamespace: 'shop' };
const named = (releaseName, more = {}) => sampleHelmRelease({ spec: { releaseName }, status, ...more });
const going = named('web', { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } });

test.each([
  ['a creation', undefined, plain, 'joins'],
  ['a deletion', plain, undefined, 'leaves'],
  ['a second deletion', going, undefined, ''],
  ['a new release name', named('web'), named('other'), 'leaves joins'],
  ['the same, before Flux has deployed it', named('web', { status: {} }), named('other'), 'joins'],
  ['the same, while it is being deleted', going, named('other'), ''],
  ['spelling out the default name', named(undefined), named('web'), ''],
  ['undoing a move that Flux has not made yet', named('other'), named('web'), ''],
])('the effect of %s', (_, stored, sent, expected) => {
  const { leaves, joins } = effectOf(stored, sent);
  expect([leaves && 'leaves', joins && 'joins'].filter(Boolean).join(' ')).toBe(expected);
});
