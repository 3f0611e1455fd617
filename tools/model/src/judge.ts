import { STORAGE_LABEL, type OwnerRef, type Release } from '@belay/api';
import { isTerminating } from '@belay/k8s';
import { hasNoRelease, ownerHashOf, readyCondition, type Claim } from '@belay/releases';
import type { Cluster } from './cluster';

/** Checks the guarantees against what users and helm did, never against what Belay decided. */
export class Judge {
  private readonly helms = new Set<string>();
  /** For each Release that a user deleted: the UIDs and generations of the others that existed then. */
  private readonly deletions = new Map<string, { release: Release; bystanders: Release[] }>();
  /** An orphan whose record was taken away cannot be on record. */
  private wasRecordLost = false;

  constructor(private readonly cluster: Cluster) {}

  get isHelmRunning(): boolean {
    return this.helms.size > 0;
  }

  userDeletes(release: Release): void {
    const bystanders = [...this.cluster.releases.values()].filter((other) => other !== release);
    if (!isTerminating(release)) this.deletions.set(release.metadata.uid, { release, bystanders });
  }

  /** `digests` are of the inputs that the heir has had: an edit that comes as it inherits counts as one just after. */
  handsOver(from: OwnerRef, successor: Claim, digests: ReadonlySet<string>): void {
    const isOrphaning = this.deletions.get(from.uid)?.release.spec.deletion.policy === 'Orphan';
    const isEqual = digests.has(this.cluster.history.at(-1)?.labels[STORAGE_LABEL.digest] ?? '');
    check(!isOrphaning || successor.adopt || isEqual, `Hands off: ${successor.owner.name} inherits with other inputs`);
  }

  recordIsLost(): void {
    this.wasRecordLost = true;
  }

  helmStarts(replica: string, claim: Claim, chart: string): void {
    this.start(replica, claim.owner);
    // No user of the model edits a chart, so another chart means another Release.
    const running = this.cluster.history.at(-1)?.chart ?? chart;
    check(claim.adopt || running === chart, `Hands off: ${claim.owner.name} replaces the chart without adopt`);
    const ownerHash = this.cluster.history.at(-1)?.labels[STORAGE_LABEL.owner];
    const victim = this.cluster
      .claims()
      .find((other) => other.ownerHash === ownerHash && ownerHash !== claim.ownerHash && !other.terminating);
    // One that came back under the name of a vanished owner, after an heir took over, waits like any other.
    const isReturnee = victim && !this.cluster.everOwners.has(victim.owner.uid);
    check(!victim || isReturnee, `One owner: ${claim.owner.name} upgrades over ${victim?.owner.name}`);
  }

  uninstallStarts(replica: string, owner: OwnerRef): void {
    this.start(replica, owner);
    const deletion = this.deletions.get(owner.uid);
    check(deletion, `No surprise uninstall: no user deleted ${owner.name}`);
    check(
      deletion.release.spec.deletion.policy === 'Uninstall',
      `No surprise uninstall: ${owner.name} asked to be orphaned`,
    );
    const chart = this.cluster.history.at(-1)?.chart;
    const successor = deletion.bystanders.find(({ metadata, spec }) => {
      const live = this.cluster.releases.get(metadata.name);
      return live?.metadata.uid === metadata.uid && !isTerminating(live) && spec.chart.configMapRef?.name === chart;
    });
    check(!successor, `No surprise uninstall: ${successor?.metadata.name} was waiting with the same chart`);
  }

  helmEnds(replica: string): void {
    this.helms.delete(replica);
  }

  /** Once faults have stopped and nothing changes any more. */
  atRest(digestOf: (release: Release) => string | undefined): void {
    const { cluster } = this;
    const { record, history, isWorkloadRunning } = cluster;
    const releases = [...cluster.releases.values()];
    check(!releases.some(isTerminating), 'Deletable: a Release is still terminating');

    const newest = history.at(-1);
    const holders = releases.filter((release) => cluster.claim(release).hasFinalizer);
    const ready = releases.filter((release) => readyCondition(release)?.reason === 'Deployed');
    check(holders.length <= 1, 'Deletable: a Release that stored nothing has a finalizer');
    check(ready.length <= 1 && ready[0] === holders[0], 'One owner: being Ready and having the finalizer do not agree');

    const [holder] = holders;
    if (holder) {
      const { owner } = cluster.claim(holder);
      check(
        record?.spec.owner.uid === owner.uid && record.spec.phase === 'Owned',
        'One owner: the record names another',
      );
      check(newest?.labels[STORAGE_LABEL.owner] === ownerHashOf(owner), 'One owner: the stamp names another');
      check(
        newest.status === 'deployed' && newest.labels[STORAGE_LABEL.digest] === digestOf(holder),
        'The owner is not deployed',
      );
      check(isWorkloadRunning, 'The owner is Ready, and its workload is not running');
      return;
    }
    const mayHaveIt = releases.filter(({ spec }) => spec.adopt || hasNoRelease(history));
    check(mayHaveIt.length === 0, `One owner: ${mayHaveIt[0]?.metadata.name} was forgotten`);
    if (isWorkloadRunning && !this.wasRecordLost) {
      check(
        record?.spec.phase === 'Orphaned' && record.spec.leftovers?.length,
        'No orphan: a workload runs, and is not on record',
      );
    }
    check(!record || record.spec.phase === 'Orphaned', 'No orphan: a deletion never ended');
  }

  private start(replica: string, owner: OwnerRef): void {
    check(this.helms.size === 0, `One owner: helm runs for ${owner.name} while another helm is running`);
    this.helms.add(replica);
  }
}

function check(holds: unknown, violation: string): asserts holds {
  if (!holds) throw new Error(violation);
}
