import { setTimeout as sleep } from 'node:timers/promises';
import { succeeded } from '../checker/changes';
import type { Member } from '../crew';
import type { ApiProxy, AuditedWrite, ProxiedRequest, Rule, World } from '../harness';
import { isRenewal, runOf } from '../record';
import { signatureOf, type Fault, type Write } from './fault';

/** A fault, laid for one run in its app's proxy. */
export interface Trap {
  hasFired(): boolean;
  /** Faults off. After a crash fault, call it only once the app is dead. */
  remove(): void;
}

export interface Place {
  world: World;
  member: Member;
  namespace: string;
}

const ALWAYS = { times: Infinity };
/** Longer than the second for which the apps leave a passing state unreported. */
const DELAY = 1500;

export function layTrap(place: Place, fault: Fault): Trap {
  const { world, member, namespace } = place;
  const { proxy } = member;
  switch (fault.kind) {
    case 'crash-before':
    case 'crash-after':
      return cutOff(place, fault, fault.kind);
    case 'lose-reply':
      return trapOf(proxy.loseReply(follow(place, fault).isStored));
    case 'kill-helm': {
      const { isNext, isStored } = follow(place, fault);
      const counting = proxy.holdReply((request) => isStored(request) && false);
      let isKilled = false;
      const kill = (): void => {
        const helm = world
          .helmRuns({ app: member.app })
          .findLast(({ args }) => args.includes(`--namespace=${namespace}`));
        // It is waiting for the answer to this request, so the id is still its own.
        if (helm) isKilled = process.kill(helm.pid, 'SIGKILL');
      };
      return { ...trapOf(proxy.crashBefore(isNext, kill), counting), hasFired: () => isKilled };
    }
    case 'freeze':
      return freeze(place, fault.watch);
  }
}

/**
 * Delays each write of this run that is no status or Event, so that every state on its way lasts long enough to be
 * reported. Returns what ends that.
 */
export function slowDown(proxy: ApiProxy, namespace: string): () => void {
  const delayed = new WeakSet<ProxiedRequest>();
  const isWork = (request: ProxiedRequest): boolean =>
    isOfRun(request, namespace) && !request.subresource && !isEvent(request) && !delayed.has(request);
  const rules: Rule[] = [];
  let isOver = false;
  const delayNext = async (): Promise<void> => {
    const rule = proxy.hold(isWork);
    rules.push(rule);
    delayed.add(await rule.arrived);
    if (!isOver) void delayNext();
    await sleep(DELAY);
    rule.release();
  };
  void delayNext();
  return () => {
    isOver = true;
    for (const rule of rules) rule.release();
  };
}

/** Helm's storage is watched apart from other Secrets, and Belay's namespace apart from other namespaces. */
export function watchOf({ verb, resource, path, fromHelm }: ProxiedRequest): string | undefined {
  // To hold helm's own watch would stop the run before the app had missed anything.
  if (verb !== 'watch' || fromHelm) return undefined;
  if (resource === 'secrets' && path.includes('labelSelector=owner')) return 'secrets.helm';
  return resource === 'namespaces' && path.includes('fieldSelector') ? 'namespaces.own' : resource;
}

/** The watch that tells of a write. */
export function watchFor({ resource }: AuditedWrite): string {
  return resource === 'secrets' ? 'secrets.helm' : resource;
}

/** The runs of a wave share the watch, and only the oldest rule gets to see what it holds. */
const freezes = new WeakMap<ApiProxy, Rule>();

/** It has fired for a run when the watch is held, and has news of that run, or of Leases, to tell. */
function freeze({ world, member: { proxy }, namespace }: Place, watch: string): Trap {
  const rule = freezes.get(proxy) ?? proxy.holdEvents((request) => watchOf(request) === watch);
  freezes.set(proxy, rule);
  const from = world.plane.writes().length;
  const isNews = (write: AuditedWrite): boolean =>
    succeeded(write) && watchFor(write) === watch && (isRenewal(write) || runOf(write) === namespace);
  return {
    hasFired: () => rule.caught.length > 0 && world.plane.writes().slice(from).some(isNews),
    remove() {
      freezes.delete(proxy);
      rule.release();
    },
  };
}

function trapOf(rule: Rule, ...others: Rule[]): Trap {
  return { hasFired: () => rule.caught.length > 0, remove: () => [rule, ...others].forEach((each) => each.release()) };
}

/** A write that is refused, as in a conflict, is no occurrence: how many of those there are is a matter of timing. */
export function follow({ member, namespace }: Omit<Place, 'world'>, { signature, occurrence }: Write): Follower {
  let stored = 0;
  // Helm sends the objects of one kind side by side, so the write before this one may have no answer yet.
  const sentByHelm: ProxiedRequest[] = [];
  const fits = (request: ProxiedRequest): boolean =>
    isOfRun(request, namespace) && signatureOf(member.app, request.fromHelm, request) === signature;
  return {
    isNext(request) {
      if (!fits(request)) return false;
      const unanswered = sentByHelm.filter(({ status }) => status === undefined).length;
      if (request.fromHelm) sentByHelm.push(request);
      return stored + unanswered === occurrence - 1;
    },
    isStored: (request) => fits(request) && (request.status ?? 500) < 300 && ++stored === occurrence,
  };
}

interface Follower {
  /** Of every request of helm's, once, and of any other: it would be the write. */
  isNext: (request: ProxiedRequest) => boolean;
  /** Of every reply, once: it was the write. */
  isStored: (request: ProxiedRequest) => boolean;
}

/**
 * From the fault on, no write of the app or its helm for this run arrives or is answered, so for this run the app has
 * crashed. It goes on with the other runs of the wave, and is really killed when each has got to its own fault.
 */
function cutOff(place: Place, write: Write, kind: 'crash-before' | 'crash-after'): Trap {
  const { proxy } = place.member;
  const { isNext, isStored } = follow(place, write);
  let isCut = false;
  let hangUp = (): void => undefined;
  const killed = new Promise<void>((resolve) => (hangUp = resolve));

  const stopsRequest = (request: ProxiedRequest): boolean =>
    isOfRun(request, place.namespace) && (isCut ||= kind === 'crash-before' && isNext(request));
  const stopsReply = (request: ProxiedRequest): boolean =>
    isOfRun(request, place.namespace) && (isCut ||= isStored(request) && kind === 'crash-after') && !isEvent(request);
  const rules = [
    // An app writes its Events one at a time and heeds no answer, so holding one would only hold the other runs'.
    proxy.fail((request) => isEvent(request) && stopsRequest(request), { ...ALWAYS, status: 410 }),
    proxy.crashBefore(stopsRequest, () => killed, ALWAYS),
    proxy.crashAfter(stopsReply, () => killed, ALWAYS),
  ];
  return {
    hasFired: () => isCut,
    remove() {
      for (const rule of rules) rule.release();
      hangUp();
    },
  };
}

function isOfRun(request: ProxiedRequest, namespace: string): boolean {
  return request.write && !isRenewal(request) && runOf(request) === namespace;
}

function isEvent({ resource }: ProxiedRequest): boolean {
  return resource === 'events';
}
