import { expect, test } from 'vitest';
import { rangeOf, sourceState } from './artifact';

const artifact = { url: 'url', digest: 'digest', revision: 'revision' };
const failing = { type: 'Ready', status: 'False' };
const stalled = { type: 'Stalled', status: 'True' };
const harmless = [
  { type: 'Ready', status: 'Unknown' },
  { type: 'Stalled', status: 'False' },
  { type: 'Reconciling', status: 'True' },
];
const [USABLE, PENDING] = [{ state: 'usable', artifact }, { state: 'pending' }];

test.each([
  ['HelmChart', { observedGeneration: 2, artifact }, USABLE],
  ['HelmChart', { observedGeneration: 2, artifact, conditions: [failing, ...harmless] }, USABLE],
  ['HelmChart', undefined, PENDING],
  ['HelmChart', { observedGeneration: 2, conditions: harmless }, PENDING],
  ['HelmChart', { observedGeneration: 1, artifact }, PENDING],
  ['HelmChart', { observedGeneration: 1, artifact, conditions: [stalled] }, PENDING],
  ['HelmChart', { observedGeneration: 2, conditions: [failing] }, { state: 'lost', condition: failing }],
  ['ExternalArtifact', { conditions: [failing] }, { state: 'failing', condition: failing }],
  ['OCIRepository', { artifact, conditions: [failing] }, { state: 'failing', condition: failing }],
  [
    'OCIRepository',
    { observedGeneration: 2, artifact, conditions: [failing, stalled] },
    { state: 'stalled', condition: stalled },
  ],
  ['ExternalArtifact', { artifact }, USABLE],
  ['ExternalArtifact', undefined, PENDING],
  ['ExternalArtifact', { artifact, conditions: [stalled] }, { state: 'stalled', condition: stalled }],
])('a %s of generation 2 with the status %j is %j', (kind, status, expected) => {
  expect(sourceState(kind, { metadata: { generation: 2 }, status })).toEqual(expected);
});

const inRepository = { sourceRef: { kind: 'HelmRepository' } };

test.each([
  ['HelmChart', { ...inRepository, version: '1.x' }, '1.x'],
  ['HelmChart', inRepository, '*'],
  ['HelmChart', { sourceRef: { kind: 'GitRepository' }, version: '*' }, undefined],
  ['HelmChart', {}, undefined],
  ['HelmChart', undefined, undefined],
  ['OCIRepository', { ref: { semver: '1.x' } }, '1.x'],
  ['OCIRepository', { ref: { semver: '1.x', digest: 'sha256:0' } }, undefined],
  ['OCIRepository', {}, undefined],
  ['OCIRepository', undefined, undefined],
  ['ExternalArtifact', inRepository, undefined],
])('a %s with the spec %j has the range %s', (kind, spec, range) => {
  expect(rangeOf(kind, { spec })).toBe(range);
});
