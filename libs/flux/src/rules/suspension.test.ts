import { expect, test } from 'vitest';
import { COZYSTACK, PROCESSED_REVISION, REQUESTED_AT, RESET_AT, SUSPENDED_MARKER } from '../names';
import { requestReconcile } from '../reconcile-request';
import { sampleHelmRelease, suspendedBy } from '../sample';
import {
  detachPlunger,
  liftSuspension,
  processedRevision,
  removeStaleMarker,
  suspendForRepair,
  suspensionOf,
} from './suspension';

const MARKED = { [SUSPENDED_MARKER]: 'true' };
const LEGACY = { [COZYSTACK.suspended]: 'true' };
const NOW = Date.parse('2026-02-01T00:00:00Z');
const REQUESTED = { [REQUESTED_AT]: '2026-02-01T00:00:00.000Z', [RESET_AT]: '2026-02-01T00:00:00.000Z' };
const finalizers = ['finalizers.fluxcd.io', 'belay.dev/repair'];

const suspendedWith = (annotations: object, ...managers: string[]) =>
  sampleHelmRelease({
    metadata: { annotations, finalizers, managedFields: suspendedBy(...managers) },
    spec: { suspend: true },
  });

const OPERATORS = [
  ['it has no marker', suspendedWith({}, 'flux')],
  ['only the field is ours', suspendedWith({}, 'belay-plunger')],
  [
    'only a revision is recorded',
    suspendedWith({ [PROCESSED_REVISION]: '3', [COZYSTACK.processed]: '3' }, 'belay-plunger'),
  ],
  ['it was resumed and suspended again under our marker', suspendedWith(MARKED, 'flux')],
  ['an operator shares the field', suspendedWith(MARKED, 'belay-plunger', 'kustomize-controller')],
  ['nobody manages the field', suspendedWith(MARKED)],
  [
    'the markers do not say true',
    suspendedWith({ [SUSPENDED_MARKER]: 'no', [COZYSTACK.suspended]: 'no' }, 'belay-plunger'),
  ],
] as const;

test.each(OPERATORS)("a suspension is an operator's, and stays, when %s", (_, release) => {
  expect(suspensionOf(release)).toBe("operator's");
  expect(liftSuspension(release, NOW)).toBeUndefined();
  expect(suspendForRepair(release)).toBeUndefined();
  expect(detachPlunger(release, NOW).spec.suspend).toBe(true);
});

test.each([
  ['ours', suspendedWith(MARKED, 'belay-plunger')],
  ['inherited', suspendedWith(LEGACY, 'flux-client-side-apply')],
] as const)('a suspension that is %s is lifted with its marker, and the finalizer stays', (expected, release) => {
  expect(suspensionOf(release)).toBe(expected);
  const after = liftSuspension(release, NOW);
  expect(after?.spec).toEqual({});
  expect(after?.metadata.annotations).toEqual(REQUESTED);
  expect(after?.metadata.finalizers).toEqual(finalizers);
});

test('the marker and the finalizer go on with the suspension', () => {
  const after = suspendForRepair(sampleHelmRelease({ metadata: { finalizers: ['finalizers.fluxcd.io'] } }));
  expect(after).toMatchObject({ metadata: { annotations: MARKED, finalizers }, spec: { suspend: true } });
});

test('a marker alone suspends nothing', () => {
  expect(suspensionOf(sampleHelmRelease({ metadata: { annotations: { ...MARKED, ...LEGACY } } }))).toBe('none');
});

test('a terminating object is not suspended', () => {
  expect(
    suspendForRepair(sampleHelmRelease({ metadata: { deletionTimestamp: '2026-01-02T00:00:00Z' } })),
  ).toBeUndefined();
});

test('a marker is removed exactly when it stands for no suspension', () => {
  expect(removeStaleMarker(suspendedWith(MARKED, 'belay-plunger'))).toBeUndefined();
  expect(removeStaleMarker(suspendedWith(LEGACY, 'flux'), COZYSTACK.suspended)).toBeUndefined();
  expect(removeStaleMarker(sampleHelmRelease())).toBeUndefined();
  expect(removeStaleMarker(suspendedWith(MARKED, 'flux'))?.metadata.annotations).toEqual({});
  const running = sampleHelmRelease({ metadata: { annotations: { ...MARKED, ...LEGACY } } });
  expect(removeStaleMarker(running)?.metadata.annotations).toEqual(LEGACY);
  expect(removeStaleMarker(running, COZYSTACK.suspended)?.metadata.annotations).toEqual(MARKED);
});

test("detaching lifts Belay's suspension and removes its annotations, but not Cozystack's", () => {
  const after = detachPlunger(suspendedWith({ ...MARKED, [PROCESSED_REVISION]: '3', team: 'a' }, 'belay-plunger'), NOW);
  expect(after.spec).toEqual({});
  expect(after.metadata.annotations).toEqual({ ...REQUESTED, team: 'a' });
  expect(after.metadata.finalizers).toEqual(['finalizers.fluxcd.io']);
  expect(detachPlunger(suspendedWith(LEGACY, 'flux'), NOW)).toMatchObject({
    metadata: { annotations: LEGACY },
    spec: { suspend: true },
  });
});

test.each([
  [{}, undefined],
  [{ [COZYSTACK.processed]: '4' }, 4],
  [{ [PROCESSED_REVISION]: '2', [COZYSTACK.processed]: '4' }, 2],
  [{ [PROCESSED_REVISION]: 'two', [COZYSTACK.processed]: '4' }, 4],
  [{ [PROCESSED_REVISION]: '-1' }, undefined],
  [{ [PROCESSED_REVISION]: '120' }, 120],
  [{ [PROCESSED_REVISION]: '3rd' }, undefined],
])('%j records revision %s', (annotations, expected) => {
  expect(processedRevision(sampleHelmRelease({ metadata: { annotations } }))).toBe(expected);
});

test('two reconcile requests in one millisecond differ, or Flux would miss the second', () => {
  const { annotations } = requestReconcile(requestReconcile(sampleHelmRelease(), NOW), NOW).metadata;
  expect(annotations).toEqual({ [REQUESTED_AT]: '2026-02-01T00:00:00.001Z', [RESET_AT]: '2026-02-01T00:00:00.001Z' });
});
