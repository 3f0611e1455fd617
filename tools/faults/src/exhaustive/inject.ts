import { setTimeout as sleep } from 'node:timers/promises';
import { appOf, succeeded } from '../checker/changes';
import { LEASE, type AppPod } from '../pods';
import type { ApiProxy, AuditedWrite, ProxiedRequest, ProxyRule } from '../harness';
import { isRenewal, runOf } from '../evidence';
import { signatureOf, type Fault, type NumberedWrite } from './fault';
import type { TestBed } from './test-bed';

/** A fault that waits in an app's proxies for one run. */
export interface InjectedFault {
  /** Whether the run has come to the fault. */
  isReached(): boolean;
  /** Removes the fault. For a crash or a late write, call this only once the replica is dead or frozen. */
  remove(): void;
  /** Lets a late write go on to the API server. Resolves with whether it was still there to be sent. */
  deliver?(): Promise<boolean>;
}

export interface InjectionTarget {
  bed: TestBed;
  pod: AppPod;
  namespace: string;
}

const ALWAYS = { times: Infinity };
/** This is longer than the second for which the apps debounce a status update. */
const DELAY = 1500;
const POLL = 50;

export function injectFault(target: InjectionTarget, fault: Fault): InjectedFault {
  if (fault.kind === 'freeze') return freeze(target, fault.watch);
  if (fault.signature.endsWith('/jobs')) keepHookRunning(target, fault);
  switch (fault.kind) {
    case 'crash-before':
    case 'crash-after':
      return simulateCrash(target, fault, fault.kind);
    case 'lose-reply': {
      const { isStored } = findWrite(target, fault);
      const rules = proxiesOf(target).map((proxy) => proxy.loseReply(isStored));
      return { isReached: () => rules.some(({ caught }) => caught.length > 0), remove: () => releaseAll(rules) };
    }
    case 'late-write':
      return holdLateWrite(target, fault);
  }
}

/** The proxies through which the app writes for this run. */
export function proxiesOf({ bed: { observer, remote }, pod, namespace }: InjectionTarget): ApiProxy[] {
  return remote && observer.remoteRuns.has(namespace) ? [pod.proxy, remote.proxy] : [pod.proxy];
}

/**
 * The sandbox ends a Job at once, so whoever came after a fault would never find a hook running. This keeps the Job
 * of this write running until an app watches Jobs, which it does once it has decided to wait.
 */
function keepHookRunning(target: InjectionTarget, write: NumberedWrite): void {
  const { bed, namespace } = target;
  const { workloads } = (bed.observer.remoteRuns.has(namespace) && bed.remote?.cluster) || bed.world;
  const { isNext, isStored } = findWrite(target, write);
  let running: { release(): void } | undefined;
  const onRequest = (request: ProxiedRequest): boolean => {
    if (isNext(request)) running ??= workloads.hold({ namespace, kind: 'Job' });
    if (running && request.verb === 'watch' && request.resource === 'jobs' && request.namespace === namespace) {
      releaseAll([running, ...observers]);
    }
    return false;
  };
  const observers = proxiesOf(target).flatMap((proxy) => [
    proxy.hold(onRequest),
    proxy.holdReply((request) => isStored(request) && false),
  ]);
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
export function watchOf({ verb, resource, path }: ProxiedRequest): string | undefined {
  if (verb !== 'watch') return undefined;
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
function freeze({ bed: { observer }, pod: { proxy }, namespace }: InjectionTarget, watch: string): InjectedFault {
  const rule = freezes.get(proxy) ?? proxy.holdEvents((request) => watchOf(request) === watch);
  freezes.set(proxy, rule);
  const from = observer.writes().length;
  const isRelevant = (write: AuditedWrite): boolean =>
    succeeded(write) && watchFor(write) === watch && (isRenewal(write) || runOf(write) === namespace);
  return {
    isReached: () => rule.caught.length > 0 && observer.writes().slice(from).some(isRelevant),
    remove() {
      freezes.delete(proxy);
      rule.release();
    },
  };
}

function releaseAll(rules: readonly { release(): void }[]): void {
  for (const rule of rules) rule.release();
}

/** Finds the write among an app's requests. Refused writes do not count, because their number depends on timing. */
export function findWrite(
  { namespace }: Pick<InjectionTarget, 'namespace'>,
  { signature, occurrence }: NumberedWrite,
): WriteFinder {
  let stored = 0;
  // The objects of one kind are sent side by side, so the write before this one may have no answer yet.
  const sent: ProxiedRequest[] = [];
  const fits = (request: ProxiedRequest): boolean =>
    isOfRun(request, namespace) && signatureOf(appOf(request) ?? '', request) === signature;
  return {
    isNext(request) {
      if (!fits(request)) return false;
      const unanswered = sent.filter(({ status }) => status === undefined).length;
      sent.push(request);
      return stored + unanswered === occurrence - 1;
    },
    isStored: (request) => fits(request) && (request.status ?? 500) < 300 && ++stored === occurrence,
  };
}

interface WriteFinder {
  /** Whether this request would be the write. Call it at most once for each request. */
  isNext: (request: ProxiedRequest) => boolean;
  /** Whether this reply belongs to the write. Call it exactly once for each reply. */
  isStored: (request: ProxiedRequest) => boolean;
}

/**
 * From the fault on, no write of the app for this run arrives or is answered, so for this run the app has crashed.
 * The app goes on with the other runs of the batch, and is really killed when each has reached its own fault.
 */
function simulateCrash(
  target: InjectionTarget,
  write: NumberedWrite,
  kind: 'crash-before' | 'crash-after',
): InjectedFault {
  const { isNext, isStored } = findWrite(target, write);
  let isCut = false;
  let hangUp = (): void => undefined;
  const killed = new Promise<void>((resolve) => (hangUp = resolve));

  const stopsRequest = (request: ProxiedRequest): boolean =>
    isOfVictim(request, target) && (isCut ||= kind === 'crash-before' && isNext(request));
  const stopsReply = (request: ProxiedRequest): boolean =>
    isOfVictim(request, target) && (isCut ||= isStored(request) && kind === 'crash-after') && !isEvent(request);
  const rules = proxiesOf(target).flatMap((proxy) => [
    // An app writes its Events one at a time and heeds no answer, so holding one would only hold the other runs'.
    proxy.fail((request) => isEvent(request) && stopsRequest(request), { ...ALWAYS, status: 410 }),
    proxy.crashBefore(
      (request) => !isEvent(request) && stopsRequest(request),
      () => killed,
      ALWAYS,
    ),
    proxy.crashAfter(stopsReply, () => killed, ALWAYS),
  ]);
  return {
    isReached: () => isCut,
    remove() {
      releaseAll(rules);
      hangUp();
    },
  };
}

/** Holds the write, and all that the app writes for this run from then until it is frozen. They arrive on `deliver`. */
function holdLateWrite(target: InjectionTarget, write: NumberedWrite): InjectedFault {
  const { isNext, isStored } = findWrite(target, write);
  let late: ProxiedRequest | undefined;
  let isFrozen = false;
  const isHeld = (request: ProxiedRequest): boolean => {
    if (isFrozen || !isOfVictim(request, target) || isEvent(request)) return false;
    if (!late && isNext(request)) late = request;
    return late !== undefined;
  };
  const rules = proxiesOf(target).flatMap((proxy) => [
    proxy.hold(isHeld, ALWAYS),
    proxy.holdReply((request) => isStored(request) && false),
  ]);
  return {
    isReached: () => late !== undefined,
    remove: () => void (isFrozen = true),
    async deliver() {
      releaseAll(rules);
      // A request that the app gave up on before it was frozen is never sent.
      for (let waited = 0; late && late.status === undefined && waited < LEASE; waited += POLL) await sleep(POLL);
      return late?.status !== undefined;
    },
  };
}

/** The apps share the proxy of the remote cluster. */
function isOfVictim(request: ProxiedRequest, { pod, namespace }: InjectionTarget): boolean {
  return isOfRun(request, namespace) && appOf(request) === pod.app;
}

function isOfRun(request: ProxiedRequest, namespace: string): boolean {
  return request.write && !isRenewal(request) && runOf(request) === namespace;
}

function isEvent({ resource }: ProxiedRequest): boolean {
  return resource === 'events';
}
