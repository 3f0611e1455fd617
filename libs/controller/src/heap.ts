import { setFlagsFromString } from 'node:v8';

/**
 * V8 sizes its heap by the machine: on a large node, garbage alone would hold several times what an app needs.
 * These two flags are read at each collection, so they work after the start, with no option on Node's command line.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=30');
}
