// Inputs that vanish or go back were rarely meant to, and deploying them can delete what the release holds.
import type { Release } from '@belay/api';
import { isExactVersion, isOlder, isPrerelease, satisfies, type Chart } from '@belay/charts';
import { describeSource, type Failure, type SourceKey } from '@belay/releases';
import { describeReference, objectRefOf } from '../reference';

export interface InputHold extends Failure {
  /** What `belay retry` can accept. Absent if only an edit or the source can end the hold. */
  change?: string;
}

type OfferedChart = Pick<Chart, 'name' | 'version' | 'digest'>;

interface DeployedChart {
  name: string;
  version: string;
  hasOtherContent: boolean;
}

function retryCommand({ metadata }: Release): string {
  return `belay retry ${metadata.name} -n ${metadata.namespace}`;
}

/** `vanished` are the indexes of the entries of `valuesFrom` that were in use and are missing. */
export function valuesHolds(release: Release, vanished: readonly number[]): InputHold[] {
  const { metadata, spec } = release;
  return (spec.valuesFrom ?? []).flatMap((entry, index) => {
    if (!vanished.includes(index)) return [];
    const reference = { ...entry, namespace: metadata.namespace };
    const change = `${describeReference(reference)}, key ${entry.valuesKey}, is missing`;
    const message =
      `${change}. It is optional, but was in use, so nothing is deployed. ` +
      `Bring it back, remove valuesFrom[${index}], or deploy without it: ${retryCommand(release)}`;
    return {
      reason: 'InvalidValues',
      cause: { type: 'ValuesMissing', object: objectRefOf(reference) },
      change,
      message,
    };
  });
}

/** `offered` is what a repository has for `range`. */
export function chartHold(
  release: Release,
  range: string,
  offered: OfferedChart,
  deployed: DeployedChart,
): InputHold | undefined {
  const { name, version } = deployed;
  if (offered.name !== name) return undefined;
  if (hasGoneBack(range, offered.version, version)) {
    const message =
      `The repository no longer has chart ${name} ${version}, and its newest version in range is ${offered.version}. ` +
      `The release stays at ${version}. To go back, narrow the range of versions so that it leaves out ${version}.`;
    return { reason: 'ChartUnavailable', cause: { type: 'ChartChanged' }, message };
  }
  return contentHold(release, 'The repository', offered, deployed);
}

/** `offered` is the artifact of a Flux source, and `range` the one in which source-controller chose it, if it did. */
export function artifactHold(
  release: Release,
  { source, range }: { source: SourceKey; range: string | undefined },
  offered: OfferedChart,
  deployed: DeployedChart,
): InputHold | undefined {
  const { name, version } = deployed;
  // An ExternalArtifact, like a ConfigMap, is whatever its owner puts there.
  if (offered.name !== name || source.kind === 'ExternalArtifact') return undefined;
  const where = describeSource(source);
  // Flux puts a digest, a commit or a generation into the build metadata, so that has no order.
  const [newest, current] = [withoutBuild(offered.version), withoutBuild(version)];
  if (range !== undefined && hasGoneBack(range, newest, current)) {
    const message =
      `${where} has gone back from chart ${name} ${current} to ${newest}, though both are in its range. ` +
      `The release stays at ${current}. To go back, narrow the range in the ${source.kind} so that it leaves out ${current}.`;
    return { reason: 'ChartUnavailable', cause: { type: 'ChartChanged', object: source }, message };
  }
  const hold = contentHold(release, where, offered, deployed);
  return hold && { ...hold, cause: { ...hold.cause, object: source } };
}

function withoutBuild(version: string): string {
  return version.replace(/\+.*/, '');
}

function hasGoneBack(range: string, offered: string, deployed: string): boolean {
  const isAskedFor = isExactVersion(range) || range === offered;
  return !isAskedFor && isOlder(offered, deployed) && satisfies(deployed, range);
}

function contentHold(
  release: Release,
  where: string,
  offered: OfferedChart,
  { name, version, hasOtherContent }: DeployedChart,
): InputHold | undefined {
  // Prereleases are commonly published again and again under one version.
  if (offered.version !== version || !hasOtherContent || isPrerelease(version)) return undefined;
  const message =
    `${where} has other content for chart ${name} ${version} than is deployed. The release stays as it is. ` +
    `Publish the change as a new version, or accept it: ${retryCommand(release)}`;
  const change = `chart ${name} ${version} has new content, with the digest ${offered.digest.slice(0, 16)}`;
  return { reason: 'ChartUnavailable', cause: { type: 'ChartChanged' }, change, message };
}
