import { formatKey, messageOf, Unreachable, type Client, type KubeObject } from '@belay/k8s';
import { listSome, type Tenancy } from '@belay/releases';
import pLimit from 'p-limit';

const AT_ONCE = 8;

export interface Detachment {
  client: Client;
  tenancy: Tenancy;
}

/** One step of `belay detach`. Running it again does no harm. */
export interface DetachStep {
  /** The progress message, such as "Removing finalizers". */
  doing: string;
  /** Returns what it did, as sentences. If it throws, no later step runs. */
  run(detachment: Detachment): Promise<string[]>;
}

/** Counts the objects that `change` says it changed. One that fails does not keep the others from their turn. */
export async function changeEach<T extends KubeObject>(
  objects: readonly T[],
  change: (object: T) => Promise<boolean>,
): Promise<number> {
  const limit = pLimit(AT_ONCE);
  const failures: string[] = [];
  const changed = await limit.map(objects, (object) =>
    change(object).catch((error: unknown) => {
      if (error instanceof Unreachable) {
        limit.clearQueue();
        throw error;
      }
      failures.push(`${formatKey(object.metadata)} (${messageOf(error)})`);
      return false;
    }),
  );
  if (failures.length > 0) throw new Error(`Cannot change ${listSome(failures, 3)}`);
  return changed.filter(Boolean).length;
}
