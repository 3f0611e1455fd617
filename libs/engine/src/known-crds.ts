// To parse a chart's CRDs and try each in a dry run can take seconds, and most upgrades change none of them.
import { createHash } from 'node:crypto';
import type { CrdFile } from '@belay/helm';
import {
  CustomResourceDefinitions,
  ignoring,
  isForbidden,
  metadataOnly,
  type Connection,
  type ObjectMeta,
} from '@belay/k8s';
import { hash } from '@belay/releases';
import { LRUCache } from 'lru-cache';
import type { ReleaseContext } from './context';
import { inParallel } from './objects/api';
import type { CrdPolicy } from './rules/crds';

/** For each cluster. */
const MAX_CRDS = 2000;

type Crd = { metadata: Omit<ObjectMeta, 'creationTimestamp'> };

const byConnection = new WeakMap<Connection, LRUCache<string, KnownCrds>>();

/** The states of the live CRDs in which they are known to be what the files of one `crds/` say. */
export class KnownCrds {
  readonly #states = new Map<string, string>();

  private constructor(readonly names: readonly string[]) {}

  static of(context: ReleaseContext, files: readonly CrdFile[], policy: CrdPolicy): KnownCrds | undefined {
    return byConnection.get(context.client.connection)?.get(keyOf(context, files, policy));
  }

  /** Replaces what was known of these files, which hold the CRDs of these names and nothing else. */
  static begin(context: ReleaseContext, files: readonly CrdFile[], policy: CrdPolicy, names: string[]): KnownCrds {
    const { connection } = context.client;
    const all = byConnection.get(connection) ?? new LRUCache<string, KnownCrds>({ maxSize: MAX_CRDS });
    const known = new KnownCrds([...names]);
    byConnection.set(connection, all.set(keyOf(context, files, policy), known, { size: names.length }));
    return known;
  }

  /** For a CRD that has just been applied, or that a dry run has left unchanged. */
  add(crd: Crd): void {
    this.#states.set(crd.metadata.name, stateOf(crd));
  }

  /** Reads the metadata of each CRD, live and as the release's identity. */
  async areUpToDate({ client, signal }: ReleaseContext): Promise<boolean> {
    if (!this.names.every((name) => this.#states.has(name))) return false;
    const answers = await inParallel(this.names, async (name) => {
      const live = await client
        .get(metadataOnly(CustomResourceDefinitions), { name }, { signal })
        .catch(ignoring(isForbidden));
      return live !== undefined && stateOf(live) === this.#states.get(name);
    });
    return answers.every(Boolean);
  }
}

function keyOf({ client }: ReleaseContext, files: readonly CrdFile[], policy: CrdPolicy): string {
  const contents = files.map(({ content }) => createHash('sha256').update(content).digest('hex'));
  return hash([client.transport.options.impersonate ?? null, policy, contents]);
}

/** Any change of the spec raises the generation. The resourceVersion would also follow the status. */
function stateOf({ metadata }: Crd): string {
  const { uid, generation, deletionTimestamp, labels, annotations, finalizers, ownerReferences } = metadata;
  return hash(
    [uid, generation, deletionTimestamp, labels, annotations, finalizers, ownerReferences].map((part) => part ?? null),
  );
}
