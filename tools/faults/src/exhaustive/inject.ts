import { setTimeout as sleep } from 'node:timers/promises';
import { succeeded } from '../checker/changes';
import type { AppPod } from '../pods';
import type { ApiProxy, AuditedWrite, ProxiedRequest, ProxyRule, World } from '../harness';
import { isRenewal, runOf } from '../evidence';
import { signatureOf, type Fault, type NumberedWrite } from './fault';

/** A fault that waits in an app's proxy for one run. */
export interface InjectedFault {
  hasFired(): boolean;
  /** Removes the fault. For a crash fault, call this only once the app is dead. */
  remove(): void;
}

export interface InjectionTarget {
  world: World;
  pod: AppPod;
  namespace: string;
}

const ALWAYS = { times: Infinity };
/** This is longer than the second for which the apps debounce a status update. */
const DELAY = 1500;

export function injectFault(injection: InjectionTarget, fault: Fault): InjectedFault {
  const { world, pod, namespace } = injection;
  const { proxy } = pod;
  switch (fault.kind) {
    case 'crash-before':
    case 'crash-after':
      return simulateCrash(injection, fault, fault.kind);
    case 'lose-reply':
      return fromRules(proxy.loseReply(findWrite(injection, fault).isStored));
    case 'kill-helm': {
      const { isNext, isStored } = findWrite(injection, fault);
      const counting = proxy.holdReply((request) => isStored(request) && false);
      let isKilled = false;
      const kill = (): void => {
        const helm = world.helmRuns({ app: pod.app }).findLast(({ args }) => args.includes(`--namespace=${namespace}`));
        // That helm is waiting for the answer to this request, so no other process can have its pid.
        if (helm) isKilled = process.kill(helm.pid, 'SIGKILL');
      };
      return { ...fromRules(proxy.crashBefore(isNext, kill), counting), hasFired: () => isKilled };
    }
    case 'freeze':
      return freeze(injection, fault.watch);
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
  const rules: ProxyRule[] = [];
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

/** Names the watch that a request opens. Helm's storage and Belay's own namespace have watches of their own. */
export function watchOf({ verb, resource, path, fromHelm }: ProxiedRequest): string | undefined {
  // Freezing a watch of helm's would stop the run before the app had missed anything.
  if (verb !== 'watch' || fromHelm) return undefined;
  if (resource === 'secrets' && path.includes('labelSelector=owner')) return 'secrets.helm';
  return resource === 'namespaces' && path.includes('fieldSelector') ? 'namespaces.own' : resource;
}

/** Names the watch that delivers this write. */
export function watchFor({ resource }: AuditedWrite): string {
  return resource === 'secrets' ? 'secrets.helm' : resource;
}

/** The runs of a batch share one rule, because only a proxy's oldest rule sees the events that it holds. */
const freezes = new WeakMap<ApiProxy, ProxyRule>();

/** Freezes a watch. The fault has fired once the watch holds back an event about this run or about a Lease. */
function freeze({ world, pod: { proxy }, namespace }: InjectionTarget, watch: string): InjectedFault {
  const rule = freezes.get(proxy) ?? proxy.holdEvents((request) => watchOf(request) === watch);
  freezes.set(proxy, rule);
  const from = world.plane.writes().length;
  const isRelevant = (write: AuditedWrite): boolean =>
    succeeded(write) && watchFor(write) === watch && (isRenewal(write) || runOf(write) === namespace);
  return {
    hasFired: () => rule.caught.length > 0 && world.plane.writes().slice(from).some(isRelevant),
    remove() {
      freezes.delete(proxy);
      rule.release();
    },
  };
}

function fromRules(rule: ProxyRule, ...others: ProxyRule[]): InjectedFault {
  return { hasFired: () => rule.caught.length > 0, remove: () => [rule, ...others].forEach((each) => each.release()) };
}

/** Finds the write among an app's requests. Refused writes do not count, because their number depends on timing. */
export function findWrite(
  { pod, namespace }: Omit<InjectionTarget, 'world'>,
  { signature, occurrence }: NumberedWrite,
): WriteFinder {
  let stored = 0;
  // Helm sends the objects of one kind side by side, so the write before this one may have no answer yet.
  const sentByHelm: ProxiedRequest[] = [];
  const fits = (request: ProxiedRequest): boolean =>
    isOfRun(request, namespace) && signatureOf(pod.app, request.fromHelm, request) === signature;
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

interface WriteFinder {
  /** Whether this request would be the write. Call it exactly once for each request of helm's. */
  isNext: (request: ProxiedRequest) => boolean;
  /** Whether this reply belongs to the write. Call it exactly once for each reply. */
  isStored: (request: ProxiedRequest) => boolean;
}

/**
 * From the fault on, no write of the app or its helm for this run arrives or is answered, so for this run the app has
 * crashed. The app goes on with the other runs of the batch, and is really killed when each has reached its own fault.
 */
function simulateCrash(
  injection: InjectionTarget,
  write: NumberedWrite,
  kind: 'crash-before' | 'crash-after',
): InjectedFault {
  const { proxy } = injection.pod;
  const { isNext, isStored } = findWrite(injection, write);
  let isCut = false;
  let hangUp = (): void => undefined;
  const killed = new Promise<void>((resolve) => (hangUp = resolve));

  const stopsRequest = (request: ProxiedRequest): boolean =>
    isOfRun(request, injection.namespace) && (isCut ||= kind === 'crash-before' && isNext(request));
  const stopsReply = (request: ProxiedRequest): boolean =>
    isOfRun(request, injection.namespace) &&
    (isCut ||= isStored(request) && kind === 'crash-after') &&
    !isEvent(request);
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
