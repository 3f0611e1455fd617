import { runOf } from '../evidence';
import { testChart, TestRelease } from '../harness';
import { Inbox } from '../inbox';
import type { Scenario } from './scenario';

const EXPECTED = 'release.failed, release.recovered';

/** A Release fails, and recovers once the receiver has heard of that, or while the app that should tell it is down. */
export const notification: Scenario = async ({ world, pods, observer, namespace, foreign, judgeBy }) => {
  const chart = await world.publish(await testChart());
  const release = await TestRelease.create(world, { namespace, name: 'web', ...foreign }, { chart });
  await release.deployed();
  const from = observer.writes().length;
  const inbox = await Inbox.create(world, namespace);
  let mishap: string[] = [];
  judgeBy(() => {
    const heard = inbox.types().join(', ');
    const writes = observer.writes().slice(from);
    return [
      ...mishap,
      ...(heard === EXPECTED ? [] : [`The receiver has heard ${heard || 'nothing'}, and not ${EXPECTED}.`]),
      ...inbox.needlessRepeats(writes.filter((write) => runOf(write) === namespace)),
    ];
  });

  return async () => {
    const killed = pods.flatMap(({ app, replica }) => (app === 'notifications' ? replica.exited : []));
    await release.edit({ valuesFrom: [{ kind: 'Secret', name: 'missing' }] });
    await release.reaches('InvalidValues');
    // The fault may keep the message back until this action has returned.
    Promise.race([inbox.first, ...killed])
      .then(() => release.edit({ valuesFrom: null }))
      .catch((error: unknown) => (mishap = [`The Release could not be mended: ${String(error)}`]));
  };
};
