import { setTimeout as sleep } from 'node:timers/promises';
import { Releases } from '@belay/api';
import { readyCondition } from '@belay/releases';
import { LEASE, type Belay } from '../belay';
import { digits, median, timed, type Figure } from '../figure';
import { WorkloadRules } from '../harness';
import { bareHelm } from '../peers';
import type { BenchKey } from '../cluster';

const CHAIN = 10;
/** Lets what follows one sample, such as its events, end before the next begins. */
const PAUSE = 150;
/** The first runs of a process compile its code. */
const WARM_UP = 3;

/** Sets a sample up, and returns the part to time. */
type Trial = (sample: number) => Promise<() => Promise<unknown>>;

/** How long single changes take on an idle cluster, each against bare helm runs that take turns with it. */
export async function measureLatency(belay: Belay): Promise<Figure[]> {
  const [baseline, key] = await belay.prepareKeys('single', 2);
  if (!baseline || !key) throw new Error('No release key was prepared.');
  const bare = bareHelm(belay.cluster);
  let round = 0;

  async function against(samples: number, trial: Trial): Promise<{ ms: number; bare: number }> {
    const [ours, theirs]: [number[], number[]] = [[], []];
    for (let sample = 0; sample < samples; sample++) {
      for (let run = 0; run < Math.ceil(15 / samples); run++) {
        theirs.push(await timed(await bare([baseline as BenchKey], ++round)));
        await sleep(PAUSE);
      }
      const work = await trial(sample);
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
  const figures = [
    inBareRuns('One change, from apply to Ready', 2, await against(21, change)),
    inBareRuns('Hand-over with equal inputs', 1.5, await against(11, (sample) => handOver(belay, sample))),
    inBareRuns(`A dependsOn chain of ${CHAIN}`, 25, await against(5, (sample) => chain(belay, sample))),
  ];
  const recovered = await against(3, () => recovery(belay, key, ++round));
  return [
    ...figures,
    {
      measure: 'Recovery after the deployer is killed',
      value: recovered.ms / 1000,
      unit: ' s',
      target: { atMost: (LEASE + Math.max(5 * recovered.bare, 2000)) / 1000 },
      detail: `with a lease of ${LEASE / 1000} s`,
    },
  ];
}

/** Times from the owner's deletion until it is gone and its successor is Ready. */
async function handOver(belay: Belay, sample: number): ReturnType<Trial> {
  const [owner, successor] = await belay.prepareKeys(`hand-over-${sample}`, 2);
  if (!owner || !successor) throw new Error('No release key was prepared.');
  await belay.ready(owner, await belay.apply(owner, 1));
  const generation = await belay.apply(successor, 1, { releaseName: owner.name });
  await belay.until(successor, (release) => !!release && readyCondition(release)?.reason === 'OwnershipConflict');
  return async () => {
    await belay.cluster.client.delete(Releases, owner);
    await Promise.all([belay.ready(successor, generation), belay.until(owner, (release) => !release)]);
  };
}

/** Times from the first apply until all are Ready. The last link is applied first, so each waits for its dependency. */
async function chain(belay: Belay, sample: number): ReturnType<Trial> {
  const links = await belay.prepareKeys(`chain-${sample}`, CHAIN);
  return async () => {
    for (const [index, link] of [...links.entries()].reverse()) {
      const before = links[index - 1];
      await belay.apply(link, 1, before && { dependsOn: [{ name: before.name }] });
    }
    await Promise.all(links.map((link) => belay.ready(link, 1)));
  };
}

/** Times from killing the deployer, while it waits for a Deployment, until the Release is Ready. */
async function recovery(belay: Belay, key: BenchKey, round: number): ReturnType<Trial> {
  const hold = new WorkloadRules(belay.sandbox.workloads).hold({ kind: 'Deployment', ...key });
  const generation = await belay.apply(key, round, { wait: true });
  await hold.arrived;
  return async () => {
    await belay.sandbox.app('deployer').crash();
    hold.release();
    await belay.ready(key, generation);
  };
}
