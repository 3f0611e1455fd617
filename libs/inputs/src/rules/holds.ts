// Inputs that vanish or go back were rarely meant to, and deploying them can delete what the release holds.
import type { Release } from '@belay/api';
import { isExactVersion, isOlder, isPrerelease, satisfies, type Chart } from '@belay/charts';
import type { Failure } from '@belay/releases';
import { describeReference, objectRefOf } from '../reference';

export interface InputHold extends Failure {
  /** What `belay retry` can accept. Absent if only an edit or the source can end the hold. */
  change?: string;
}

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
  offered: Pick<Chart, 'name' | 'version' | 'digest'>,
  deployed: DeployedChart,
): InputHold | undefined {
  const { name, version } = deployed;
  if (offered.name !== name) return undefined;
  const isAskedFor = isExactVersion(range) || range === offered.version;
  if (!isAskedFor && isOlder(offered.version, version) && satisfies(version, range)) {
    const message =
      `The repository no longer has chart ${name} ${version}, and its newest version in range is ${offered.version}. ` +
      `The release stays at ${version}. To go back, narrow the range of versions so that it leaves out ${version}.`;
    return { reason: 'ChartUnavailable', cause: { type: 'ChartChanged' }, message };
  }
  // Prereleases are commonly published again and again under one version.
  if (offered.version !== version || !deployed.hasOtherContent || isPrerelease(version)) return undefined;
  const message =
    `The repository has other content for chart ${name} ${version} than is deployed. The release stays as it is. ` +
    `Publish the change as a new version, or accept it: ${retryCommand(release)}`;
  const change = `chart ${name} ${version} has new content, with the digest ${offered.digest.slice(0, 16)}`;
  return { reason: 'ChartUnavailable', cause: { type: 'ChartChanged' }, change, message };
}
