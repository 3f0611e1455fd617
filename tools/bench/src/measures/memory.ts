import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Belay } from '../belay';
import { using, type Contender } from '../contender';
import { digits, type Figure } from '../figure';
import { startFlux } from '../flux';
import { memoryOf } from '../processes';

/** An idle Go program collects its garbage every two minutes, and only then can Flux give memory back. */
const FLUX_REST = 135_000;
const BELAY_REST = 30_000;

/** The memory of `belay run all` against Flux's, each at rest with `count` releases. Belay works while Flux rests. */
export function measureMemory(dir: string, count: number): Promise<Figure[]> {
  const install = async (contender: Contender): Promise<unknown> =>
    (await contender.deploy(await contender.prepareKeys('memory', count), 1))();

  return using(startFlux(join(dir, 'flux'), 'shipped'), async (flux) => {
    await install(flux);
    const rested = sleep(FLUX_REST);
    return using(Belay.start(join(dir, 'belay'), { singleProcess: true }), async (belay) => {
      await install(belay);
      await Promise.all([rested, sleep(BELAY_REST)]);
      const [ours, theirs] = [sumOf(belay), sumOf(flux)];
      const detail =
        `${digits(ours.now)} MB with NATS against ${digits(theirs.now)} MB; ` +
        `at their peaks ${digits(ours.peak)} MB without helm against ${digits(theirs.peak)} MB`;
      const measure = `Memory of \`belay run all\` with ${digits(count)} releases, against Flux`;
      return [{ measure, value: ours.now / theirs.now, unit: '×', target: { atMost: 1 }, detail }];
    });
  });
}

function sumOf(contender: Contender): ReturnType<typeof memoryOf> {
  const add = (part: 'now' | 'peak'): number =>
    contender.pids().reduce((sum: number, pid) => sum + memoryOf(pid)[part], 0);
  return { now: add('now'), peak: add('peak') };
}
