import type { SourceRef } from '@belay/api';
import type { ChartSource, SourceCondition } from '../chart-source';

type Status = NonNullable<ChartSource['status']>;

export type SourceState =
  | { state: 'usable'; artifact: NonNullable<Status['artifact']> }
  /** Its controller has yet to make an artifact for today's spec, and has reported no failure. */
  | { state: 'pending' }
  /** It had an artifact for today's spec, as before a restart of source-controller, and fails to make that again. */
  | { state: 'lost'; condition: SourceCondition }
  | { state: 'failing' | 'stalled'; condition: SourceCondition };

/** `Ready=False` alone stops nothing: a source whose repository is down still has its last artifact. */
export function sourceState(kind: SourceRef['kind'], source: ChartSource): SourceState {
  const { metadata, status } = source;
  // The status of an ExternalArtifact has no observedGeneration.
  const hasSeenSpec = status?.observedGeneration === metadata.generation;
  const isObserved = kind === 'ExternalArtifact' || hasSeenSpec;
  const stalled = conditionWith(source, 'Stalled', 'True');
  if (isObserved && stalled) return { state: 'stalled', condition: stalled };
  if (isObserved && status?.artifact) return { state: 'usable', artifact: status.artifact };
  const failure = failureOf(source);
  if (!failure) return { state: 'pending' };
  // source-controller raises observedGeneration only when it succeeds or stalls.
  return { state: hasSeenSpec ? 'lost' : 'failing', condition: failure };
}

/** Why the source is not Ready, if it says so. */
export function failureOf(source: ChartSource): SourceCondition | undefined {
  return conditionWith(source, 'Ready', 'False');
}

/** The range in which source-controller takes the newest version. Undefined if a person chooses what it takes. */
export function rangeOf(kind: SourceRef['kind'], { spec }: ChartSource): string | undefined {
  if (kind === 'OCIRepository') return spec?.ref?.digest ? undefined : spec?.ref?.semver;
  // For a chart in Git or in a bucket, source-controller ignores the version.
  return kind === 'HelmChart' && spec?.sourceRef?.kind === 'HelmRepository' ? (spec.version ?? '*') : undefined;
}

function conditionWith({ status: all }: ChartSource, type: string, status: string): SourceCondition | undefined {
  return all?.conditions?.find((condition) => condition.type === type && condition.status === status);
}
