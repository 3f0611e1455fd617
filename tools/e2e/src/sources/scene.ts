import { TestRelease, type TestSource, type World } from '../harness';

/** A Release `web` whose chart is this source. Nothing but a watch wakes it within a test. */
export function releaseOf(
  world: World,
  source: TestSource,
  spec: object = {},
  namespace = source.key.namespace ?? '',
): Promise<TestRelease> {
  const sourceRef = { ...source.ref, ...(namespace !== source.key.namespace && { namespace: source.key.namespace }) };
  return TestRelease.create(world, { namespace, name: 'web' }, { chart: { sourceRef }, interval: '1h', ...spec });
}

/** The chart version that the workload has at this revision, once that is deployed. */
export async function versionAt(release: TestRelease, revision: number): Promise<string | undefined> {
  await release.deployed(revision);
  return (await release.workload())?.chartVersion;
}

/** What a cause says of the source. */
export function objectOf({ manifest: { apiVersion, kind, metadata } }: TestSource): object {
  return { apiVersion, kind, ...metadata };
}
