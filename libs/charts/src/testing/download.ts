import { setImmediate } from 'node:timers/promises';
import type { Download } from '../cache/budget';

/** A download that has the budget to itself. */
export const unlimited: Pick<Download, 'reserve' | 'inTurn'> = {
  reserve: (bytes) => Promise.resolve(bytes),
  inTurn: (work) => setImmediate().then(work),
};
