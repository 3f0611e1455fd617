import { setTimeout as sleep } from 'node:timers/promises';
import type { Belay } from '../belay';
import type { BenchKey } from '../cluster';
import { digits, median, timed, type Figure } from '../figure';
import { WorkloadRules } from '../harness';
import { bareHelm } from '../helm';

/** Lets what follows one sample, such as its events, end before the next begins. */
const PAUSE = 150;
/** The first runs of a process compile its code. */
const WARM_UP = 3;

/** Sets a sample up, and returns the part to time. */
type Trial = () => Promise<() => Promise<unknown>>;

/** How long single changes take on an idle cluster, each against bare helm runs that take turns with it. */
export async function measureLatency(belay: Belay): Promise<Figure[]> {
  const [baseline, key] = (await belay.prepareKeys('single', 2)) as [BenchKey, BenchKey];
  let round = 0;

  async function against(samples: number, trial: Trial): Promise<{ ms: number; bare: number }> {
    const [ours, theirs]: [number[], number[]] = [[], []];
    for (let sample = 0; sample < samples; sample++) {
      for (let run = 0; run < Math.ceil(15 / samples); run++) {
        theirs.push(await timed(await bareHelm(belay.cluster, [baseline], ++round)));
        await sleep(PAUSE);
      }
      const work = await trial();
      await sleep(PAUSE);
      ours.push(await timed(work));
      await sleep(PAUSE);
    }
    return { ms: median(ours), bare: median(theirs) };
  }
  const inBareRuns = (measure: string, atMost: number, { ms, bare }: { ms: number; bare: number }): Figure => ({
    measure,
    value: ms / bare,
    unit: ' bare helm runs',
    target: { atMost },
    detail: `${digits(ms)} ms against ${digits(bare)} ms`,
  });

  const change: Trial = () => belay.deploy([key], ++round);
  await against(WARM_UP, change);
  return [
    inBareRuns('One change, from apply to Ready', 1.5, await against(21, change)),
    inBareRuns('Resuming after SIGTERM', 2, await against(5, () => resume(belay, key, ++round))),
  ];
}

/** Replaces the deployer while it waits for a Deployment. Times from the old one's SIGTERM until the Release is Ready. */
async function resume(belay: Belay, key: BenchKey, round: number): ReturnType<Trial> {
  const hold = new WorkloadRules(belay.sandbox.workloads).hold({ kind: 'Deployment', ...key });
  const generation = await belay.apply(key, round, { wait: true });
  await hold.arrived;
  await belay.until(key, (release) => release?.status.cause?.type === 'WorkloadNotReady');
  const old = await belay.sandbox.replace('deployer');
  return async () => {
    void old.stop();
    hold.release();
    await belay.ready(key, generation);
  };
}
