import { setFlagsFromString } from 'node:v8';

const FLAGS = [
  '--semi-space-growth-factor=1',
  // A young generation this small is collected faster than helper threads can start.
  '--no-parallel-scavenge',
  '--heap-growing-percent=15',
  // This flag compacts the heap, which a burst of work would leave fragmented.
  '--optimize-for-size',
];

/**
 * V8 sizes its heap by the machine: on a large node, garbage alone would hold several times what an app needs.
 * These flags are read at each collection, so they work after the start, with no option on Node's command line.
 */
export function keepHeapSmall(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
}
