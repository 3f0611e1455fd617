import type { Call, Client } from '@belay/k8s';
import { groupOf } from '../objects/identity';
import { parseManifest } from '../objects/manifest';
import type { Payload } from '../storage/codec';
import { operationOf, type History, type Revision, type RevisionStatus } from '../storage/history';
import { withPayload } from '../storage/revision';
import { blockingHooksOf, type HookObject } from './hook-objects';

export interface Api {
  apiVersion: string;
  kind: string;
}

export interface RemovedApi extends Api {
  /** The version in which the kind is served today; absent if it is served in none. */
  successor?: string;
}

/** What a diagnosis needs of a payload. It is small, and holds no value of the user's. */
export interface PayloadSummary {
  state: 'read';
  status: RevisionStatus;
  /** The namespace that the release deploys to. */
  namespace?: string;
  /** Its manifest has the labels that Flux puts on what it deploys. */
  hasFluxLabels?: boolean;
  apis: Api[];
  /** The hook that was started and never succeeded, as "pre-upgrade hook Job migrate". */
  hook?: string;
  deletedAt?: number;
  /** It has a pre-install or post-install hook that has not succeeded. */
  hasUnfinishedInstallHook?: boolean;
  /** The hooks of a failed revision whose objects, if they are still there, make the next helm run fail. */
  blockingHooks?: HookObject[];
}

export type PayloadState =
  | PayloadSummary
  | { state: 'undecodable'; cause: string }
  /** Belay cannot decode it but Helm can, so the status in its label is used. */
  | { state: 'too large' };

export interface RevisionWithPayload {
  revision: Revision;
  reading: PayloadState;
}

/** A release's history with what its payloads say. It is all the input of `diagnose`. */
export interface DecodedHistory {
  /** Oldest first. */
  revisions: readonly RevisionWithPayload[];
  /** The APIs in the manifests of `activeRevisions` that the cluster no longer serves. */
  removedApis: readonly RemovedApi[];
}

/** Reads the payloads of one release, each at most once for as long as it stays unchanged. */
export class HistoryDecoder {
  private known = new Map<string, PayloadState>();

  /** Undefined if storage has changed since `history` was read. Without `apis`, no API counts as removed. */
  async decode(
    client: Client,
    history: History,
    options: Call & { apis?: ApiCheck } = {},
  ): Promise<DecodedHistory | undefined> {
    const { apis, signal } = options;
    const revisions: RevisionWithPayload[] = [];
    const current = new Set(history.map(versionOf));
    this.known = new Map([...this.known].filter(([version]) => current.has(version)));
    for (const revision of history) {
      const reading = this.known.get(versionOf(revision)) ?? (await read(client, revision, { signal }));
      if (!reading) return undefined;
      this.known.set(versionOf(revision), reading);
      revisions.push({ revision, reading });
    }
    const named = activeRevisions(revisions).flatMap(({ reading }) => (reading.state === 'read' ? reading.apis : []));
    return { revisions, removedApis: (await apis?.removedOf(named)) ?? [] };
  }
}

/** Asks a cluster about each API once. Make a new one whenever the answers must be fresh. */
export class ApiCheck {
  private readonly answers = new Map<string, Promise<RemovedApi | undefined>>();

  constructor(
    private readonly client: Client,
    private readonly call: Call = {},
  ) {}

  /** Throws if discovery fails: an API that is down has not been removed. */
  async removedOf(apis: readonly Api[]): Promise<RemovedApi[]> {
    const removed: RemovedApi[] = [];
    for (const api of distinct(apis)) {
      const answer = this.answers.get(idOf(api)) ?? this.ask(api);
      this.answers.set(idOf(api), answer);
      const gone = await answer;
      if (gone) removed.push(gone);
    }
    return removed;
  }

  private async ask(api: Api): Promise<RemovedApi | undefined> {
    if (await this.client.discover(api.apiVersion, api.kind, { ...this.call, live: true })) return undefined;
    const served = await this.client.discoverAnyVersion(groupOf(api), api.kind, this.call);
    if (!served) return api;
    return served.apiVersion === api.apiVersion ? undefined : { ...api, successor: served.apiVersion };
  }
}

/** Helm finds revisions by their labels, but acts on the status in the payload. */
export function statusOf({ revision, reading }: RevisionWithPayload): RevisionStatus {
  return reading.state === 'read' ? reading.status : revision.status;
}

/**
 * The revisions whose manifests Helm builds objects from: the newest for an uninstall, and the newest deployed one for
 * an upgrade.
 */
export function activeRevisions(revisions: readonly RevisionWithPayload[]): RevisionWithPayload[] {
  const visible = revisions.filter(({ reading }) => reading.state !== 'undecodable');
  const newest = visible.at(-1);
  if (!newest || statusOf(newest) === 'uninstalled') return [];
  const deployed = visible.findLast((each) => statusOf(each) === 'deployed');
  return deployed && deployed !== newest ? [deployed, newest] : [newest];
}

export function idOf({ apiVersion, kind }: Api): string {
  return `${apiVersion} ${kind}`;
}

function read(client: Client, revision: Revision, call: Call): Promise<PayloadState | undefined> {
  return withPayload<PayloadState | undefined>(client, revision, call, (result) => {
    if (result.state === 'undecodable') return result.isTooLarge ? { state: 'too large' } : result;
    const isAsListed = result.state === 'read' && result.resourceVersion === revision.resourceVersion;
    return isAsListed ? summarize(result.payload) : undefined;
  });
}

async function summarize(payload: Payload): Promise<PayloadSummary> {
  const { namespace, status, manifest, hooks, deletedAt } = payload;
  const hook = hooks.flatMap(({ name, kind, events, phase }) => {
    const event = events.find((each) => each.endsWith(`-${operationOf(status)}`));
    return event && phase !== '' && phase !== 'Succeeded' ? `${event} hook ${kind} ${name}` : [];
  })[0];
  const hasUnfinishedInstallHook = hooks.some(
    ({ events, phase }) => phase !== 'Succeeded' && events.some((event) => event.endsWith('-install')),
  );
  const hasFluxLabels = manifest.includes('helm.toolkit.fluxcd.io/name');
  const apis = distinct(await parseManifest(manifest));
  const blockingHooks = status === 'failed' ? await blockingHooksOf(payload) : undefined;
  return {
    state: 'read',
    status,
    namespace,
    hasFluxLabels,
    apis,
    hook,
    deletedAt,
    hasUnfinishedInstallHook,
    blockingHooks,
  };
}

function distinct(apis: readonly Api[]): Api[] {
  return [...new Map(apis.map(({ apiVersion, kind }) => [idOf({ apiVersion, kind }), { apiVersion, kind }])).values()];
}

function versionOf({ uid, resourceVersion }: Revision): string {
  return `${uid}/${resourceVersion}`;
}
