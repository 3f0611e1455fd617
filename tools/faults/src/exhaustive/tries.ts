import type { FaultResult } from './batches';
import type { Fault } from './fault';

export const TRIES = 3;

/**
 * Runs each fault until it has fired or its run has failed, and returns the last results of those that did neither. A
 * state that is soon over is not reported, so the later tries are in slow motion.
 */
export async function tryUntilFired(
  faults: readonly Fault[],
  run: (faults: readonly Fault[], isSlow: boolean) => Promise<FaultResult[]>,
): Promise<FaultResult[]> {
  let open: FaultResult[] = [];
  for (let round = 0; round < TRIES; round++) {
    const results = await run(round === 0 ? faults : open.map(({ fault }) => fault), round > 0);
    open = results.filter((result) => !isDecided(result));
    if (open.length === 0) break;
  }
  return open;
}

export function isDecided({ hasFired, failure }: FaultResult): boolean {
  return hasFired || failure !== undefined;
}
