import { setTimeout as sleep } from 'node:timers/promises';
import { APP_NAMES, EVENT_TYPES } from '@belay/api';
import { check, describeViolation } from '../checker/check';
import type { Evidence } from '../checker/timeline';
import { AppPod } from '../pods';
import { startService, type World } from '../harness';
import { Inbox, undelivered } from '../inbox';
import { nameOfRandomRun } from '../plan';
import { Observer } from '../evidence';
import { traceOf, type FailedRun } from '../report';
import { DEADLINE, untilIdle, WHOLE_LEASE } from '../idle';
import { countActivity } from './activity';
import { drawSchedule } from './schedule';
import { User } from './user';
import { FaultInjector } from './injector';

/** Each step can leave a message waiting, and those go one at a time, so a longer run gets longer to become idle. */
const DEADLINE_PER_STEP = 1000;

export interface RandomRunReport {
  /** How often each kind of step was taken. */
  counts: Record<string, number>;
  /** What Belay did in response. */
  activity: Record<string, number>;
  failure: FailedRun | undefined;
}

export async function runRandomFaults(
  world: World,
  { seed, size }: { seed: number; size: number },
): Promise<RandomRunReport> {
  const pods: AppPod[] = [];
  const injector = new FaultInjector(world, pods);
  const guards = (): AppPod[] => pods.filter((pod) => pod.app === 'metadata-guard' && injector.isUp(pod));
  const service = await startService(() => guards().map(({ webhookPort }) => webhookPort));
  const observer = new Observer(world);
  const from = observer.writes().length;
  try {
    // Under `Ignore`, a replace that reaches no guard may drop metadata by design, so the policy is `Fail`.
    const settings = { BELAY_WEBHOOK_URL: service.url, BELAY_WEBHOOK_FAILURE_POLICY: 'Fail' };
    pods.push(...(await Promise.all([...APP_NAMES, ...APP_NAMES].map((app) => AppPod.start(world, app, settings)))));
    const user = await User.create(world);
    const { namespace } = user;
    const inbox = await Inbox.create(world, namespace, { events: EVENT_TYPES });
    const problemsIn = (evidence: Evidence): string[] => [
      ...check(evidence).map(describeViolation),
      ...undelivered(evidence.objects),
      ...inbox.needlessRepeats(evidence.writes),
    ];

    const counts: RandomRunReport['counts'] = {};
    for (const step of drawSchedule(seed, size, APP_NAMES)) {
      await sleep(step.pause);
      const isTaken = 'release' in step ? await user.try(step) : await injector.inject(step).then(() => true);
      const name = isTaken ? step.do : 'refused';
      counts[name] = (counts[name] ?? 0) + 1;
    }
    await injector.finish();

    const { objects, isIdle } = await untilIdle(observer, pods, {
      namespaces: () => [namespace],
      isConverged: (objects) => problemsIn(observer.evidence(objects, from)).length === 0,
      renewals: WHOLE_LEASE,
      deadline: DEADLINE + size * DEADLINE_PER_STEP,
    });
    const evidence = observer.evidence(objects, from);
    const activity: RandomRunReport['activity'] = {
      ...countActivity(evidence),
      'messages delivered': inbox.types().length,
    };
    const problems = [...problemsIn(evidence), ...(isIdle ? [] : ['Belay does not stop writing.'])];
    if (problems.length === 0) return { counts, activity, failure: undefined };
    const trace = traceOf(observer, pods, namespace, check(evidence)[0]?.release.split('/')[1]);
    return { counts, activity, failure: { problems, replay: nameOfRandomRun({ seed, size }), trace } };
  } finally {
    service.stop();
  }
}
