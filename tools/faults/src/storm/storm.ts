import { setTimeout as sleep } from 'node:timers/promises';
import { APP_NAMES } from '@belay/api';
import { check, describeViolation } from '../checker/check';
import { Member } from '../crew';
import type { World } from '../harness';
import { nameOfStorm } from '../plan';
import { evidenceOf } from '../record';
import { trailOf, type Failure } from '../report';
import { rest, WHOLE_LEASE } from '../rest';
import { reachOf } from './reach';
import { writeScript } from './script';
import { startService } from './service';
import { User } from './user';
import { Weather } from './weather';

export interface StormReport {
  /** How often each kind of step was taken. */
  counts: Record<string, number>;
  /** What Belay did about them. */
  reach: Record<string, number>;
  failure: Failure | undefined;
}

export async function storm(world: World, { seed, size }: { seed: number; size: number }): Promise<StormReport> {
  const crew: Member[] = [];
  const weather = new Weather(world, crew);
  const guards = (): Member[] => crew.filter((member) => member.app === 'metadata-guard' && weather.isUp(member));
  const service = await startService(() => guards().map(({ webhookPort }) => webhookPort));
  const from = world.plane.writes().length;
  try {
    // With `Ignore`, a replace that finds no guard drops what it likes, and is meant to.
    const settings = { BELAY_WEBHOOK_URL: service.url, BELAY_WEBHOOK_FAILURE_POLICY: 'Fail' };
    crew.push(...(await Promise.all([...APP_NAMES, ...APP_NAMES].map((app) => Member.start(world, app, settings)))));
    const user = await User.arrive(world);
    const { namespace } = user;

    const counts: StormReport['counts'] = {};
    for (const step of writeScript(seed, size, APP_NAMES)) {
      await sleep(step.pause);
      const isTaken = 'release' in step ? await user.try(step) : await weather.strike(step).then(() => true);
      const name = isTaken ? step.do : 'refused';
      counts[name] = (counts[name] ?? 0) + 1;
    }
    await weather.clear();

    const { objects, isQuiet } = await rest(world, crew, {
      namespaces: () => [namespace],
      isConverged: (objects) => check(evidenceOf(world, objects, from)).length === 0,
      renewals: WHOLE_LEASE,
    });
    const evidence = evidenceOf(world, objects, from);
    const violations = check(evidence);
    const reach = reachOf(evidence);
    const problems = [...violations.map(describeViolation), ...(isQuiet ? [] : ['Belay does not stop writing.'])];
    if (problems.length === 0) return { counts, reach, failure: undefined };
    const trail = trailOf(world, crew, namespace, violations[0]?.release.split('/')[1]);
    return { counts, reach, failure: { problems, replay: nameOfStorm({ seed, size }), trail } };
  } finally {
    service.stop();
  }
}
