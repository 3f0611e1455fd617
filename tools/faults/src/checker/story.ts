import { isDeepStrictEqual } from 'node:util';
import type { AnyObject } from '@belay/k8s';
import type { AuditedWrite } from '../harness';
import { toChanges, type Change } from './changes';
import { partOf, sceneOf, type Part, type Revision, type Scene, type Stored } from './scene';
import { appOfReplica, silencesOf, type Silence } from './silences';

/** The API server's own record of a run. */
export interface Evidence {
  writes: readonly AuditedWrite[];
  /** What it holds at the end. */
  objects: readonly Stored[];
  /** `BELAY_STUCK_AFTER`, in milliseconds. */
  stuckAfter: number;
}

/** One change to one part of a Helm release. */
export interface Step extends Change {
  was: Part | undefined;
  is: Part | undefined;
  /** The release just before it. */
  scene: Scene;
  /** When the lock that was on the record then had been asked for. */
  lockedAt: number | undefined;
  /** It took the lock away from this replica, in a silence of that replica's or in none. */
  ousts?: { replica: string; silence: Silence | undefined };
  /** It is of a replica that was frozen past its lease and lost the lock meanwhile. Those cannot be fenced. */
  isLate: boolean;
}

/** All that happened to one Helm release. */
export interface Story {
  release: string;
  steps: Step[];
  end: Scene;
  stuckAfter: number;
  /** Whether the audit log adds up to the final objects. */
  isWhole: boolean;
}

/** What is wrong with a story, in words. */
export type Rule = (story: Story) => Iterable<string>;

export function storiesOf({ writes, objects, stuckAfter }: Evidence): Story[] {
  const changes = toChanges(writes);
  const silences = silencesOf(changes);
  const tellings = new Map<string, Telling>();
  const tellingOf = (release: string): Telling => {
    const telling = tellings.get(release) ?? { steps: [], parts: new Map(), left: [] };
    tellings.set(release, telling);
    return telling;
  };

  const known = new Map<AnyObject | undefined, Part | undefined>();
  for (const change of changes) {
    const was = known.get(change.before);
    const is = change.after && partOf({ resource: change.resource, object: change.after });
    if (is) known.set(change.after, is);
    const release = (is ?? was)?.release;
    if (release !== undefined) tell(tellingOf(release), { ...change, was, is }, silences);
  }
  for (const part of objects.flatMap((stored) => partOf(stored) ?? [])) tellingOf(part.release).left.push(part);

  return [...tellings].map(([release, { steps, parts, left }]) => {
    const isWhole = isDeepStrictEqual(new Set(parts.keys()), new Set(left.map(({ uid }) => uid)));
    return { release, steps, end: sceneOf(left), stuckAfter, isWhole };
  });
}

interface Telling {
  steps: Step[];
  /** By UID, as the steps so far leave them. */
  parts: Map<string, Part>;
  lockedAt?: number;
  left: Part[];
}

function tell(telling: Telling, change: Change & Pick<Step, 'was' | 'is'>, silences: Map<string, Silence[]>): void {
  const { was, is, at, done, app } = change;
  const { steps, parts, lockedAt } = telling;
  const step: Step = { ...change, scene: sceneOf([...parts.values()]), lockedAt, isLate: false };
  step.isLate = isLate(step, steps);

  const [before, after] = [was, is].map((part) => (part?.role === 'record' ? part.record.spec.lock : undefined));
  if (!isDeepStrictEqual(before, after)) {
    telling.lockedAt = after && at;
    const isFreedByHolder = !after && app === appOfReplica(before?.replica);
    if (before && before.replica !== after?.replica && !isFreedByHolder) {
      const spans = ({ expired, ended }: Silence): boolean => expired <= done && ended >= (lockedAt ?? 0);
      step.ousts = { replica: before.replica, silence: silences.get(before.replica)?.findLast(spans) };
    }
  }
  if (is) parts.set(is.uid, is);
  else if (was) parts.delete(was.uid);
  steps.push(step);
}

/** The log names the app and not the replica. So a write under a twin's lock shows as late only by its stamp. */
function isLate(step: Step, earlier: readonly Step[]): boolean {
  if (!touchesRelease(step)) return false;
  const { was, is } = revisionsOf(step);
  const author = was?.status !== 'deployed' && is?.status !== 'superseded' ? is?.stamp?.replica : undefined;
  return earlier.some(({ ousts }) => {
    if (!ousts?.silence || appOfReplica(ousts.replica) !== step.app) return false;
    // A new revision says who made it.
    if (!was && author !== undefined && author !== ousts.replica) return false;
    const { ended, lease } = ousts.silence;
    const holder = step.scene.record?.spec.lock?.replica;
    const mayStillRun = ended < Infinity && step.at <= ended + lease && holder !== ousts.replica;
    return mayStillRun && (appOfReplica(holder) !== step.app || author === ousts.replica);
  });
}

/** Belay changes Helm's storage or the workload. */
export function touchesRelease({ app, was, is }: Step): boolean {
  const role = (is ?? was)?.role;
  return app !== undefined && (role === 'revision' || role === 'workload');
}

export function revisionsOf({ was, is }: Step): { was?: Revision; is?: Revision } {
  return {
    was: was?.role === 'revision' ? was.revision : undefined,
    is: is?.role === 'revision' ? is.revision : undefined,
  };
}

/** As in "at 09:15:02.114 the deployer's helm changed secrets sh.helm.release.v1.web.v2". */
export function describe({ at, app, byHelm, resource, before, after }: Change): string {
  const who = app ? `the ${app}${byHelm ? "'s helm" : ''}` : 'somebody else';
  const verb = before ? (after ? 'changed' : 'deleted') : 'created';
  return `at ${new Date(at).toISOString().slice(11, 23)} ${who} ${verb} ${resource} ${(after ?? before)?.metadata.name}`;
}
