import { expect, test } from 'vitest';
import { splitFile } from './documents';
import { holdsSecret } from './secrets';

test.each([
  ['{ kind: Secret, data: { a: b } }', true],
  ['{ kind: List, items: [{ kind: Secret, stringData: { a: b } }] }', true],
  ['secretGenerator: [{ name: db, literals: [a=b] }]', true],
  ['{ kind: SecretGenerator, literals: [a=b] }', true],
  ['patches: [{ patch: "{ kind: Secret, data: { a: b } }" }]', true],
  ['patches: [{ target: { kind: Secret }, patch: "[{ op: add, path: /data/a, value: b }]" }]', true],
  ['{ kind: ResourceSet, spec: { resources: [{ kind: Secret, data: { a: b } }] } }', true],
  ['secretGenerator: [not YAML', true],
  ['{ kind: Secret, data: { a: "ENC[b]" }, sops: { mac: c } }', false],
  ['{ kind: Kustomization, spec: { postBuild: { substituteFrom: [{ kind: Secret, name: db }] } } }', false],
  ['{ apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: { values: { secretGenerator: true } } }', false],
])('%s holds a Secret: %s', (text, expected) => {
  expect(splitFile(Buffer.from(text)).documents.some(holdsSecret)).toBe(expected);
});
