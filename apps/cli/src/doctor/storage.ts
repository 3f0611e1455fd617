import {
  ApiCheck,
  diagnose,
  HELM_STORAGE_SELECTOR,
  HelmStorage,
  HistoryDecoder,
  Liveness,
  readHistory,
  toHistory,
} from '@belay/helm';
import type { DecodedHistory, History, Problem, HelmActivity, HookObject } from '@belay/helm';
import { ApiError, formatKey, isForbidden, messageOf, Unreachable, type Client, type Key } from '@belay/k8s';
import pLimit from 'p-limit';
import { addTo, groupBy } from '../groups';

const PARALLEL_RELEASES = 16;
/** A helm that is running rewrites its revision at each hook. */
const READS = 3;

export type NamespacedName = Required<Key>;

/** One Helm release, as its Secrets' metadata shows it. */
export interface ListedRelease {
  release: NamespacedName;
  history: History;
}

/** A release with something wrong in its storage. */
export interface StuckRelease extends ListedRelease {
  decodedHistory: DecodedHistory;
  problems: Problem[];
  /**
   * Whether the helm of an unfinished revision still runs. It is not read if the user has said that none is running.
   */
  signOfLife?: HelmActivity;
}

/** Where a release's newest readable revision deployed to, and whether Flux made it. */
export interface ReleaseTarget extends ListedRelease {
  target: NamespacedName;
  hasFluxLabels: boolean;
  /** The hooks that make helm fail while their objects exist, if the newest revision failed and nothing else is wrong. */
  blockingHooks: HookObject[];
}

export interface StorageReport {
  targets: ReleaseTarget[];
  stuckReleases: StuckRelease[];
  /** The releases that could not be examined at all, or whose APIs could not be, by cause. */
  unread: Map<string, NamespacedName[]>;
  withoutApis: Map<string, NamespacedName[]>;
}

/** Makes one list request, however many releases there are. */
export async function listStored(client: Client, namespace: string | undefined): Promise<ListedRelease[]> {
  const secrets = await client
    .list(HelmStorage, { namespace, labelSelector: HELM_STORAGE_SELECTOR })
    .catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      const [where, way] = namespace
        ? [`in namespace ${namespace}`, 'Ask for that permission, or name another namespace with -n']
        : ['in every namespace', 'Name one with -n'];
      throw new Error(`Helm keeps its releases in Secrets, and you may not list those ${where}. ${way}.`, {
        cause: error,
      });
    });
  const histories = groupBy(toHistory(secrets), ({ release }) => formatKey(release));
  return Array.from(histories.values(), (history) => ({ release: history[0]?.release as NamespacedName, history }));
}

/** Reads every payload, since no label shows a damaged one. One release's trouble does not hide another's. */
export async function examineAll(
  client: Client,
  stored: readonly ListedRelease[],
  olderThan: number,
): Promise<StorageReport> {
  const report: StorageReport = { targets: [], stuckReleases: [], unread: new Map(), withoutApis: new Map() };
  const apis = new ApiCheck(client);
  await pLimit(PARALLEL_RELEASES).map(stored, async ({ release, history }) => {
    const decoder = new HistoryDecoder();
    try {
      for (let reads = 0; reads < READS; reads++) {
        if (reads > 0) history = await readHistory(client, release);
        const payloads = await decoder.decode(client, history);
        if (!payloads) continue;
        const withApis = await decoder.decode(client, history, { apis }).catch((error: unknown) => {
          if (!(error instanceof ApiError || error instanceof Unreachable)) throw error;
          addTo(report.withoutApis, messageOf(error), release);
        });
        const decodedHistory = withApis ?? payloads;
        const newest = decodedHistory.revisions
          .flatMap(({ reading }) => (reading.state === 'read' ? reading : []))
          .at(-1);
        const problems = diagnose(decodedHistory);
        if (newest && newest.status !== 'uninstalled') {
          const target = { ...release, namespace: newest.namespace || release.namespace };
          const blockingHooks = problems.length > 0 ? [] : (newest.blockingHooks ?? []);
          report.targets.push({
            release,
            history,
            target,
            hasFluxLabels: newest.hasFluxLabels === true,
            blockingHooks,
          });
        }
        const unfinished = olderThan > 0 ? problems.find(({ type }) => type === 'unfinished') : undefined;
        const timing = { now: Date.now(), stuckAfter: olderThan };
        const signOfLife =
          unfinished && (await new Liveness().check({ storage: client, client }, unfinished.revision, timing));
        if (problems.length > 0) report.stuckReleases.push({ release, history, decodedHistory, problems, signOfLife });
        return;
      }
      addTo(report.unread, 'the storage keeps changing', release);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      addTo(report.unread, isForbidden(error) ? 'you may not get the Secrets' : messageOf(error), release);
    }
  });
  return report;
}

/** Whether nobody has written, added or removed a revision between two reads. */
export function isSameHistory(a: History, b: History): boolean {
  return a.length === b.length && a.every(({ resourceVersion }, at) => resourceVersion === b[at]?.resourceVersion);
}
