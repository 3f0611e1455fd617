import { permanent } from '../error';
import { compareVersions, numbersOf, parseVersion } from '../versions/version';

/**
 * The version that helm-controller gives a chart from an artifact with this revision, as in `1.2.3@sha256:…`: twelve
 * digits of the digest take the place of any build metadata. Charts put their version in the labels of Pods, so any
 * other spelling would restart the Pods of a release that comes from Flux.
 */
export function versionWithDigest(version: string, revision: string): string {
  const [, digits] = /^[^:]*:([\dA-Za-z-]{12})[^:]*$/.exec(revision) ?? [];
  const own = parseVersion(version);
  if (!digits || !own) return version;
  // A tag cannot hold a `+`, so Helm writes `_` for it.
  const tag = revision.split('@')[0]?.replaceAll('_', '+') ?? '';
  const tagged = parseVersion(tag);
  if (tagged && compareVersions(tagged, own) !== 0) {
    throw permanent(
      `Its tag says version ${numbersOf(tag)}, which is not the chart's, ${numbersOf(version)}. Tag the chart with its own version.`,
    );
  }
  const prerelease = own.prerelease.length > 0 ? `-${own.prerelease.join('.')}` : '';
  return `${own.numbers.join('.')}${prerelease}+${digits}`;
}
