import type { ReleaseId } from '@belay/api';
import type { HelmRelease } from '@belay/flux';
import { HistoryDecoder, Liveness, type BackupStore } from '@belay/helm';
import { backoff, type Log } from '@belay/k8s';
import type { FluxClaim } from '@belay/releases';
import type { Cluster } from '@belay/runtime';
import type { Plunger } from '../context';
import type { ReadableFacts } from './facts';

/** What one reconcile of one HelmRelease works with. */
export interface FluxContext extends Plunger {
  release: HelmRelease;
  memory: RepairMemory;
  log: Log;
}

/** What an action has if Helm's storage could be read. */
export interface StorageContext extends FluxContext {
  facts: ReadableFacts;
  claim: FluxClaim;
  cluster: Cluster;
  id: ReleaseId;
  backupStore: BackupStore;
}

/** What a replica remembers of one HelmRelease. It saves requests and repeated events; losing it is never unsafe. */
export class RepairMemory {
  readonly decoder = new HistoryDecoder();
  readonly liveness = new Liveness();
  /** When a repair that failed may be retried. */
  notBefore = 0;
  /** The last error of a terminating HelmRelease, and since when every reconcile has ended in one. */
  deletionError?: { since: number; lasted: number; message: string };
  /** Identifies the last failure that was reported, so that it is not reported twice in a row. */
  lastReport?: string;
  private failures = 0;

  constructor(readonly uid: string) {}

  repairFailed(now: number, retryMax: number): void {
    this.notBefore = now + backoff(++this.failures, { base: 1000, max: retryMax });
  }

  deletionFailed(now: number, message: string): void {
    const since = this.deletionError?.since ?? now;
    this.deletionError = { since, lasted: now - since, message };
  }

  repairSucceeded(): void {
    this.failures = 0;
    this.lastReport = undefined;
  }
}
