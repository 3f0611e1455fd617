import { Releases } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import {
  believed,
  describeRepair,
  explainProblem,
  pruneBackups,
  readHistory,
  repair,
  storageKey,
  type Repaired,
} from '@belay/helm';
import { EventRecorder, messageOf, type Client, type Key, type Occurrence } from '@belay/k8s';
import { restamp, sentence } from '@belay/releases';
import { warn } from '../terminal/output';
import { ownersOfBackups } from './backups';
import type { Stuck } from './finding';
import { add, isSameHistory, type Patient } from './storage';

const EVENTS_TIMEOUT = 10_000;
const CHANGED = 'Its storage changed after it was examined. Run doctor again.';

/** Repairs each release that is still as it was examined, and returns what has become of its finding. */
export async function fixAll(client: Client, cases: ReadonlyMap<Stuck, Patient>): Promise<Map<Stuck, Stuck>> {
  const tell = ({ error }: { error?: string }, message: string): void => warn(error ? `${message}: ${error}` : message);
  const log = { debug() {}, info() {}, warn: tell, error: tell };
  const recorder = new EventRecorder(client, { component: 'belay-doctor', instance: 'belay-doctor', log });
  const backups = new Map<string, Key[]>();
  const outcomes = new Map<Stuck, Stuck>();

  for (const [finding, patient] of cases) {
    const done: Repaired[] = [];
    const because = await fix(client, patient, (repaired) => {
      done.push(repaired);
      add(backups, finding.namespace, repaired.backup);
      recorder.record({ object: subjectOf(finding, repaired), type: 'Normal', ...describeRepair(repaired) });
    }).catch((error: unknown) => sentence(messageOf(error)));
    const problems = finding.problems.map((entry) => {
      const repaired = done.find(({ revision }) => revision.number === entry.revision);
      const problem = repaired?.problems.find(({ type }) => type === entry.type);
      return repaired && problem
        ? { ...entry, done: `${explainProblem(problem).done}.`, backup: repaired.backup.name }
        : entry;
    });
    outcomes.set(finding, {
      ...finding,
      problems,
      ...(because ? { state: 'failed', because, next: [] } : { state: 'repaired' }),
    });
  }

  for (const [namespace, spare] of backups) {
    await pruneBackups({ client, namespace }, Date.now(), { spare }).catch((error: unknown) =>
      warn(`Cannot prune the backups in namespace ${namespace}: ${messageOf(error)}`),
    );
  }
  await recorder.flush(AbortSignal.timeout(EVENTS_TIMEOUT));
  return outcomes;
}

/** Why it is not repaired, if it is not. */
async function fix(
  client: Client,
  patient: Patient,
  onRepaired: (repaired: Repaired) => void,
): Promise<string | undefined> {
  const { release, history, examination, problems } = patient;
  // A write's precondition covers its own revision, but not a new one that a helm has begun.
  if (!isSameHistory(history, await readHistory(client, release))) return CHANGED;
  const lost = problems.flatMap(({ type, revision }) => (type === 'undecodable' ? revision.uid : []));
  const left = history.filter(({ uid }) => !lost.includes(uid));
  const vault = { client, namespace: release.namespace, owners: await ownersOfBackups(client, release, left) };
  const outcome = await repair(client, problems, { vault, onRepaired });
  if (outcome === 'changed') return CHANGED;
  // For a Belay that is stopped now, and reads the stamps when it comes back.
  await restamp(client, believed(examination), problems);
  return undefined;
}

function subjectOf({ owner }: Stuck, { revision }: Repaired): Occurrence['object'] {
  if (!owner) return { apiVersion: 'v1', kind: 'Secret', ...storageKey(revision), uid: revision.uid };
  return { apiVersion: (owner.kind === Releases.kind ? Releases : HelmReleases).apiVersion, ...owner };
}
