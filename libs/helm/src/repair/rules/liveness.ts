import { formatKey, ignoring, isForbidden, metadataOnly, type Call, type Client, type ObjectRef } from '@belay/k8s';
import pLimit from 'p-limit';
import * as z from 'zod';
import { parseManifest } from '../../objects/manifest';
import type { Payload } from '../../storage/codec';
import { unchangedSince, type Revision } from '../../storage/history';
import { withPayload } from '../../storage/revision';
import { hookObjectsOf, readHookState, writtenMetaSchema, type HookObject, type HookState } from '../hook-objects';

const PARALLEL_REQUESTS = 8;
const writtenSchema = z.object({ metadata: writtenMetaSchema });

/** A hook that helm may still be waiting for. One that we may not read counts too, since it may still be running. */
export interface LiveHook {
  type: 'hook running' | 'hook unreadable';
  hook: HookObject;
}

/** The latest evidence that the helm of an unfinished revision is at work. */
export type HelmActivity = LiveHook | { type: 'last activity'; at: number };

interface Stored {
  version: string;
  hooks: HookObject[];
  /** The objects of the manifest, if a hook has been started. */
  objects: ObjectRef[];
}

/**
 * Tells whether the helm of one release's unfinished revision may be alive. The revision's age is not enough: Helm
 * writes it before each hook, and then not again until the next hook or the end.
 */
export class Liveness {
  private stored?: Stored;
  /** A hook may be deleted the moment it ends, so the time at which it was first seen to be over is kept here. */
  private seen?: { revision: string; endedAt?: number };

  /** `storage` reads the revision, and `client` the release's objects. */
  async check(
    { storage, client }: { storage: Client; client: Client },
    revision: Revision,
    { now, stuckAfter, signal }: Call & { now: number; stuckAfter: number },
  ): Promise<HelmActivity> {
    const { hooks, objects } = await this.read(storage, revision, { signal });
    const since = Date.parse(revision.createdAt);
    const states = await pLimit(PARALLEL_REQUESTS).map(hooks, (hook) => readHookState(client, hook, since, { signal }));

    const sign = activityOf(revision, states);
    if (sign.type === 'hook running') this.seen = { revision: revision.uid };
    if (sign.type !== 'last activity') return sign;

    const isGone = states.some(({ state }) => state === 'gone');
    const seenUntil = this.seen?.revision === revision.uid ? (this.seen.endedAt ??= now) : 0;
    const at = Math.max(sign.at, isGone ? seenUntil : 0);
    if (!isGone || now < at + stuckAfter) return { type: 'last activity', at };
    // A helm that has deleted its finished hook goes on to apply the objects, and then waits for them in silence.
    return { type: 'last activity', at: Math.max(at, await lastApplied(client, objects, { signal })) };
  }

  private async read(storage: Client, revision: Revision, call: Call): Promise<Stored> {
    const version = `${revision.uid}/${revision.resourceVersion}`;
    if (this.stored?.version === version) return this.stored;
    const found = await withPayload(storage, revision, call, async (read) => ({
      hooks: read.state === 'read' ? await hookObjectsOf(read.payload) : [],
      objects: read.state === 'read' ? await objectsAfterHooks(read.payload) : [],
    }));
    return (this.stored = { version, ...found });
  }
}

async function objectsAfterHooks({ hooks, manifest, namespace }: Payload): Promise<ObjectRef[]> {
  const hasStarted = hooks.some(({ phase }) => phase !== '');
  return hasStarted ? (await parseManifest(manifest)).map((ref) => ({ namespace, ...ref })) : [];
}

/** The latest activity that a revision and the states of its hooks show. */
export function activityOf(revision: Revision, states: readonly HookState[]): HelmActivity {
  for (const each of states) if (each.state === 'running') return { type: 'hook running', hook: each.hook };
  for (const each of states) if (each.state === 'unreadable') return { type: 'hook unreadable', hook: each.hook };
  const ends = states.flatMap((each) => (each.state === 'ended' ? each.at : []));
  return { type: 'last activity', at: Math.max(unchangedSince(revision), ...ends) };
}

/** As in "pre-upgrade hook Job shop/migrate". */
export function describeHook({ event, kind, ...key }: HookObject): string {
  return `${event} hook ${kind} ${formatKey(key)}`;
}

/** kubectl's arguments for deleting a hook's object. */
export function hookDeletion({ kind, namespace, name }: HookObject): string[] {
  return ['-n', namespace, 'delete', kind.toLowerCase(), name];
}

/** Says why Belay waits for a hook and what the user can do, for a status or an event. */
export function describeLiveHook({ type, hook }: LiveHook): string {
  const { kind, namespace, isGenerated } = hook;
  if (type === 'hook running') {
    return (
      `Its ${describeHook(hook)} has not finished, and Belay repairs nothing under a running hook. ` +
      `If it hangs, run: kubectl ${hookDeletion(hook).join(' ')}`
    );
  }
  return (
    `Its ${describeHook(hook)} may still be running, so Belay repairs nothing. To let Belay find out, ` +
    `permit the release's identity to ${isGenerated ? 'list' : 'get'} ${kind.toLowerCase()}s in namespace ${namespace}.`
  );
}

/** When Helm last changed one of the objects, rounded up to the end of that second. Forbidden objects are skipped. */
async function lastApplied(client: Client, objects: readonly ObjectRef[], call: Call): Promise<number> {
  const times = await pLimit(PARALLEL_REQUESTS).map(objects, async ({ apiVersion, kind, namespace, name }) => {
    const served = await client.discover(apiVersion, kind, call);
    if (!served) return [];
    const written = { ...metadataOnly(served), schema: writtenSchema };
    const object = await client.get(written, { namespace, name }, call).catch(ignoring(isForbidden));
    // Helm's field manager is its program's name, as in `helm`, `helm3` or `helm-controller`.
    return (object?.metadata.managedFields ?? []).flatMap(({ manager, time, subresource }) =>
      time && !subresource && manager?.includes('helm') ? Date.parse(time) + 1000 : [],
    );
  });
  return Math.max(0, ...times.flat());
}
