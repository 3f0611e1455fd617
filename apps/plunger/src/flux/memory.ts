import { Examiner, Liveness } from '@belay/helm';
import { backoff } from '@belay/k8s';

const FIRST_RETRY = 1000;

/** What a replica remembers of one HelmRelease. It saves requests and repeats; losing it is never unsafe. */
export class Memory {
  readonly examiner = new Examiner();
  readonly liveness = new Liveness();
  /** When a repair that failed may go on. */
  notBefore = 0;
  /** The run of errors that the reconciles of a terminating HelmRelease have ended in. */
  ending?: { since: number; lasted: number; message: string };
  private failures = 0;
  private said?: string;

  constructor(readonly uid: string) {}

  failed(now: number, retryMax: number): void {
    this.notBefore = now + backoff(++this.failures, { base: FIRST_RETRY, max: retryMax });
  }

  failedToEnd(now: number, message: string): void {
    const since = this.ending?.since ?? now;
    this.ending = { since, lasted: now - since, message };
  }

  succeeded(): void {
    this.failures = 0;
    this.said = undefined;
  }

  /** True once for each thing in a row that there is to say. */
  isNews(about: string): boolean {
    const isNews = about !== this.said;
    this.said = about;
    return isNews;
  }
}
