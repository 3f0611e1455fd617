import type { Release } from '@belay/api';
import { quote, type Artifact } from '@belay/charts';
import { rangeOf, sourceState, type SourceCondition, type SourceState } from '@belay/flux';
import {
  describeSource,
  sourceForbidden,
  sourcePermission,
  sourceReaderOf,
  type SourceKey,
  type Tenancy,
} from '@belay/releases';
import type { InputProblem } from './desired';
import type { InputReader } from './reference';

const LONGEST_QUOTE = 400;

export type SourceArtifact = { artifact: Artifact; range: string | undefined } | { problem: InputProblem };

/** The artifact that a Release's Flux source has now, and the range of versions in which it was chosen. */
export async function artifactOf(
  reader: InputReader,
  release: Release,
  key: SourceKey,
  tenancy: Tenancy,
): Promise<SourceArtifact> {
  // The permission is checked first, so that a tenant does not learn which sources another namespace has.
  const user = sourceReaderOf(release, key, tenancy);
  if (user !== undefined && !(await reader.allows(user, sourcePermission(key))))
    return { problem: { ...sourceForbidden(user, key), permanent: true } };

  const source = await reader.source(key);
  if (!source) {
    const problem = "does not exist. Create it for Flux's source-controller, or correct spec.chart.sourceRef.";
    return { problem: notReady(key, problem, { permanent: true }) };
  }
  const found = sourceState(key.kind, source);
  if (found.state !== 'usable') return { problem: unusable(key, found) };
  const { url, digest, revision } = found.artifact;
  const what = `the artifact of ${describeSource(key)}`;
  // source-controller has already put into the version of a HelmChart whatever belongs there.
  const artifact = { what, namespace: key.namespace, url, digest, ...(key.kind !== 'HelmChart' && { revision }) };
  return { artifact, range: rangeOf(key.kind, source) };
}

/** A source's own words for why it fails, shortened and made safe for a terminal. */
export function describeCondition({ reason, message }: SourceCondition): string {
  return quote(message ?? reason ?? '', LONGEST_QUOTE);
}

function unusable(key: SourceKey, found: Exclude<SourceState, { state: 'usable' }>): InputProblem {
  if (found.state === 'pending') {
    const message = `${describeSource(key)} has no artifact for its spec yet.`;
    return { reason: 'Progressing', cause: { type: 'SourcePending', object: key }, message, permanent: false };
  }
  if (found.state === 'lost') {
    // This is an outage, like that of a repository, and no mistake in the source.
    const message = `${describeSource(key)} has lost its artifact, and cannot make it again yet: ${describeCondition(found.condition)}.`;
    return { reason: 'ChartUnavailable', cause: { type: 'ChartUnavailable', object: key }, message, permanent: false };
  }
  const permanent = found.state === 'stalled';
  const problem = `is ${permanent ? 'stalled' : 'not ready'}: ${describeCondition(found.condition)}.`;
  return notReady(key, problem, { permanent });
}

function notReady(key: SourceKey, problem: string, { permanent }: { permanent: boolean }): InputProblem {
  const message = `${describeSource(key)} ${problem}`;
  return { reason: 'ChartUnavailable', cause: { type: 'SourceNotReady', object: key }, message, permanent };
}
