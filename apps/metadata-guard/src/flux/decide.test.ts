import { sampleHelmRelease, suspendedBy, SUSPENDED_MARKER } from '@belay/flux';
import { expect, test } from 'vitest';
import { decide } from './decide';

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
  ['CREATE', 'enforce', plain, twin, 'denied', /also driven by HelmRelease shop\/twin/],
  ['CREATE', 'enforce', plain, stranger, 'denied', /^(?!.*(platform|secret-plan)).*in another namespace/],
  ['CREATE', 'off', plain, twin, 'untouched', /^$/],
  ['DELETE', 'enforce', plain, [], 'untouched', /^$/],
  ['DELETE', 'enforce', plain, twin, 'warned', /will uninstall the shared release/],
  ['DELETE', 'observe', suspended, twin, 'warned', /^(?!.*shared).*workload will stay/],
  ['DELETE', 'enforce', inRepair, [], 'untouched', /^$/],
  ['DELETE', 'off', suspended, [], 'untouched', /^$/],
] as const)('%s in %s, row %#', (operation, mode, release, sharers, outcome, words) => {
  const verdict = decide({ operation, mode, release, sharers, tenancy });
  expect(verdict.outcome).toBe(outcome);
  expect(verdict.denial ?? verdict.warnings?.join(' ') ?? '').toMatch(words);
});
