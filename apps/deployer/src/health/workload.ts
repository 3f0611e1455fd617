import { isDeepStrictEqual } from 'node:util';
import type { HealthStatus } from '@belay/api';
import {
  hasStatus,
  needsReading,
  readExcuses,
  readHealth,
  whyInvalid,
  type Excuse,
  type Finding,
  type Follower,
  type HealthWatches,
  type ReleaseContext,
} from '@belay/engine';
import { objectId, type Revision } from '@belay/helm';
import type { Client, Clock, Connection, ObjectRef, ReadFrom } from '@belay/k8s';
import { hash, isMadeByBelay, toRef } from '@belay/releases';
import type { HealthUpdate, Observed } from '../facts';
import { deadlineOf, invalidSpec, isAbout, isOutOfTime, judge, notSeenYet, reported } from './decide';

/** A live reconcile waits so long for a new watch's list, so that one write can carry both `Ready` and `Healthy`. */
const FIRST_LIST = 2000;

/** When this changes, the workload is followed afresh. */
export function workloadId({ release, claim, record }: Observed, revision: Revision): string {
  const { metadata, spec } = release;
  return hash([metadata.uid, revision.uid, claim.access, spec.health ?? null, record?.spec.inventory?.objects ?? null]);
}

/** What live reads found. It stands until a watch tells of a change. */
interface Reading {
  findings: Finding[];
  /** The status that it was made for. Another replica that has written since may have read later. */
  reported: HealthStatus | undefined;
  wasOutOfTime: boolean;
  /** When it runs out, on the monotonic clock. It does only if a watch may fail to tell of the next change. */
  until: number;
}

/**
 * The objects of one deployed revision. Their names come from the inventory, and watches say which are ready. Only the
 * others are read, as the Release's identity, and only a finding that the manifest might excuse has that read too.
 */
export class Workload {
  readonly connection: Connection;
  readonly #invalid: string | undefined;
  #follower: Follower | undefined;
  #excuses: ReadonlyMap<string, Excuse> | undefined;
  #reading: Reading | undefined;
  #changes = 0;
  #cancelTimer: (() => void) | undefined;

  constructor(
    private readonly key: string,
    readonly id: string,
    facts: Observed,
    client: Client,
    private readonly watches: HealthWatches,
    private readonly enqueue: (key: string) => void,
  ) {
    const { health } = facts.release.spec;
    this.connection = client.connection;
    this.#invalid = health && whyInvalid(health);
    if (!this.#invalid) this.#follow(client, this.#objectsIn(facts), health?.rules);
  }

  async judge(facts: Observed, revision: Revision, context: ReleaseContext, from: ReadFrom): Promise<HealthUpdate> {
    const { release, now } = facts;
    const { clock } = context;
    if (this.#invalid) return invalidSpec(release, revision, this.#invalid);
    if (from === 'live' && !this.#isListed(facts)) await this.#untilListed(clock);
    if (!this.#isListed(facts)) return notSeenYet(release, revision);

    const reading = this.#validReading(facts, revision, clock) ?? (await this.#read(facts, revision, context));
    const update = judge(facts, revision, reading.findings);
    const untilDeadline = update.health.degraded ? Infinity : deadlineOf(release, update.health) - now;
    this.enqueueAfter(Math.min(untilDeadline, reading.until - clock.monotonic()), clock);
    return update;
  }

  enqueueAfter(ms: number, clock: Clock): void {
    this.#cancelTimer?.();
    this.#cancelTimer = ms === Infinity ? undefined : clock.timer(ms, () => this.enqueue(this.key));
  }

  stop(): void {
    this.#follower?.stop();
    this.#follower = undefined;
    this.#cancelTimer?.();
  }

  #follow(client: Client, objects: readonly ObjectRef[], rules: Parameters<typeof needsReading>[1]): void {
    const before = this.#follower;
    this.#follower = this.watches.follow(client, objects, {
      isEveryChangeOf: (type) => needsReading(type, rules),
      onChange: () => {
        this.#changes++;
        this.#reading = undefined;
        this.enqueue(this.key);
      },
    });
    before?.stop();
  }

  #objectsIn({ record }: Observed): ObjectRef[] {
    const items = record?.spec.inventory?.objects ?? [];
    return items.filter((item) => !item.dropped && this.#excuses?.get(objectId(item)) !== 'always').map(toRef);
  }

  #isListed(facts: Observed): boolean {
    return this.#objectsIn(facts).every((ref) => this.#follower && this.#follower.seen(ref).state !== 'not listed yet');
  }

  async #untilListed(clock: Clock): Promise<void> {
    let cancel = (): void => {};
    await Promise.race([this.#follower?.listed(), new Promise<void>((end) => (cancel = clock.timer(FIRST_LIST, end)))]);
    cancel();
  }

  #validReading(facts: Observed, revision: Revision, clock: Clock): Reading | undefined {
    const { release, now } = facts;
    const reading = this.#reading;
    if (!reading || clock.monotonic() >= reading.until) return undefined;
    if (isDeepStrictEqual(judge(facts, revision, reading.findings), reported(release))) return reading;
    const isForThisStatus = isDeepStrictEqual(reading.reported, release.status.health);
    return isForThisStatus && reading.wasOutOfTime === isOutOfTime(release, revision, now) ? reading : undefined;
  }

  async #read(facts: Observed, revision: Revision, context: ReleaseContext): Promise<Reading> {
    const { release, settings, now } = facts;
    const { rules } = release.spec.health ?? {};
    const changes = this.#changes;
    const wasOutOfTime = isOutOfTime(release, revision, now);
    const options = { rules, explain: wasOutOfTime ? (['failed', 'waiting'] as const) : (['failed'] as const) };
    const listed = new Set(release.status.health?.objects?.map(objectId));

    const seen = new Map(this.#objectsIn(facts).map((ref) => [ref, this.#follower?.seen(ref)]));
    const denied = await confirmDenials(context, seen);
    const [suspects, others]: [ObjectRef[], ObjectRef[]] = [[], []];
    for (const [ref, each] of seen) {
      const isSuspect = each?.state !== 'ready' || needsReading(ref, rules) || listed.has(objectId(ref));
      if (!denied.some((finding) => finding.ref === ref)) (isSuspect ? suspects : others).push(ref);
    }
    const found = [...denied, ...(await readHealth(context, suspects, options))];
    let findings = await this.#withoutExcused(found, facts, revision, context);
    if (findings.length === 0 && needsProof(facts, revision)) {
      found.push(...(await readHealth(context, others.filter(hasStatus), options)));
      findings = await this.#withoutExcused(found, facts, revision, context);
    }

    // A watch that is down, or that a read contradicts, cannot be relied on to tell of the next change.
    const isInDoubt = [...seen].some(([ref, each]) => {
      if (this.#excuses?.get(objectId(ref)) === 'always') return false;
      const { state = 'ready' } = found.find((finding) => finding.ref === ref) ?? {};
      if (each?.state === 'not watched' || state === 'denied') return !denied.some((finding) => finding.ref === ref);
      if (state === 'unreadable' || (state === 'missing') !== (each?.state === 'missing')) return true;
      return !needsReading(ref, rules) && (state === 'ready') !== (each?.state === 'ready');
    });
    const until = isInDoubt ? context.clock.monotonic() + settings.recheck : Infinity;
    const reading = { findings, reported: release.status.health, wasOutOfTime, until };
    const isWorthKeeping = suspects.length > 0 || found.length > 0 || needsProof(facts, revision);
    this.#reading = changes === this.#changes && isWorthKeeping ? reading : undefined;
    return reading;
  }

  async #withoutExcused(
    findings: readonly Finding[],
    facts: Observed,
    revision: Revision,
    context: ReleaseContext,
  ): Promise<Finding[]> {
    const { ignore, rules } = facts.release.spec.health ?? {};
    // The inventory also lists what a failed revision was to make, and what could not be read when it was to be pruned.
    const mayBeExcused = ({ state }: Finding): boolean =>
      ignore !== undefined || revision !== facts.history.at(-1) || (state !== 'waiting' && state !== 'failed');
    if (!this.#excuses && findings.some(mayBeExcused)) {
      this.#excuses = await readExcuses(context, revision, this.#objectsIn(facts), ignore);
      if (this.#follower) this.#follow(context.client, this.#objectsIn(facts), rules);
    }
    return findings.filter(({ ref, state }) => {
      const excuse = this.#excuses?.get(objectId(ref));
      return excuse === undefined || (excuse === 'if missing' && state !== 'missing');
    });
  }
}

/**
 * Whether the workload may be called healthy only after live reads. A watch that is behind would show the objects as
 * they were before the revision, unless the rollout has just waited for them.
 */
function needsProof({ release }: Observed, revision: Revision): boolean {
  if (isAbout(release, revision)) return reported(release)?.healthy.status !== 'True';
  const { wait, install, upgrade, rollback } = release.spec;
  const alwaysWaits = [install, upgrade, rollback].every((action) => action?.wait ?? wait);
  return !alwaysWaits || !isMadeByBelay(revision);
}

/** An API server refuses everything for a moment after its start, so a watch's refusal is checked before it is told. */
async function confirmDenials(
  { client, signal }: ReleaseContext,
  seen: ReadonlyMap<ObjectRef, ReturnType<Follower['seen']> | undefined>,
): Promise<Finding[]> {
  const allowed = new Map<object, boolean>();
  const findings: Finding[] = [];
  for (const [ref, each] of seen) {
    const permission = each?.state === 'not watched' && each.permission;
    if (!permission) continue;
    if (!allowed.has(permission)) allowed.set(permission, await client.can(permission, { signal }));
    if (!allowed.get(permission)) findings.push({ ref, state: 'denied', permission });
  }
  return findings;
}
