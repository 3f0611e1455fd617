import type { Log } from '@belay/k8s';
import type { FluxCaches } from '@belay/runtime';
import type { Plunger } from '../context';
import type { Memory } from './memory';

/** What one pass over one HelmRelease works with. */
export interface Context extends Plunger {
  flux: FluxCaches;
  memory: Memory;
  log: Log;
}
