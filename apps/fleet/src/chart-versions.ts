import { Releases, type Release, type ReleaseSet } from '@belay/api';
import type { App } from '@belay/controller';
import { InputResolver, liveReader, versionOf, type Desired, type InputReader } from '@belay/inputs';
import type { Log } from '@belay/k8s';
import type { Clusters } from './clusters';

/** Resolves the ranges of sets exactly as a Release of the same namespace would, with the same limits and guards. */
export class ChartVersions {
  private readonly resolver: InputResolver;
  private readonly reader: InputReader;

  /** `onProgress` gets the key of a set whose slow fetch has ended. */
  constructor(app: App, clusters: Clusters, onProgress: (key: string) => void) {
    this.resolver = new InputResolver(app, undefined, { onProgress });
    this.reader = {
      // A chart with a range is in a repository, so all that it can name is a Secret.
      ...liveReader(app.client, () => Promise.resolve(false)),
      version(reference) {
        const secret = clusters.cachedSecret(reference);
        return secret && versionOf(secret);
      },
    };
  }

  /** Asks the repository once in the template's `interval`, and waits only briefly. */
  resolve({ metadata, spec }: ReleaseSet, chart: Release['spec']['chart'], log: Log): Promise<Desired> {
    const release = Releases.schema.parse({ metadata, spec: { chart, interval: spec.template.spec.interval } });
    const nothingDeployed = { record: undefined, history: [], storage: undefined, mayDeploy: false };
    return this.resolver.resolve({ ...nothingDeployed, reader: this.reader, release, notBefore: 0, log });
  }

  forget(key: string): void {
    this.resolver.forget(key);
  }
}
