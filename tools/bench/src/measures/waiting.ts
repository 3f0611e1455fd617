import { setTimeout as sleep } from 'node:timers/promises';
import type { Belay } from '../belay';
import { digits, median, timed, type Figure } from '../figure';
import { WorkloadRules } from '../harness';
import { childrenOf } from '../processes';

const ROLLOUTS = 200;
const SAMPLES = 21;
/** The samples are spread over several rounds of the waiting operations' periodic checks. */
const PAUSE = 1000;

/** What rollouts that never get ready cost another release. */
export async function measureWaiting(belay: Belay): Promise<Figure[]> {
  const bystander = await belay.prepareKeys('bystander', 1);
  let round = 0;
  const change = async (): Promise<number> => {
    const samples: number[] = [];
    while (samples.length < SAMPLES) {
      await sleep(PAUSE);
      samples.push(await timed(await belay.deploy(bystander, ++round)));
    }
    return median(samples);
  };
  const idle = await change();

  const keys = await belay.prepareKeys('waiting', ROLLOUTS);
  new WorkloadRules(belay.sandbox.workloads).hold({ kind: 'Deployment', namespace: /^waiting-/ });
  for (const key of keys) await belay.apply(key, 1, { wait: true, timeout: '1h' });
  await Promise.all(keys.map((key) => belay.until(key, (each) => each?.status.cause?.type === 'WorkloadNotReady')));
  const processes = childrenOf(belay.sandbox.app('deployer').pid).length;
  const busy = await change();

  const when = `With ${ROLLOUTS} rollouts that never get ready`;
  const detail = `${digits(busy)} ms against ${digits(idle)} ms on the idle cluster`;
  return [
    { measure: `${when}: helm processes`, value: processes, unit: '', target: { atMost: 0 }, detail: 'once all wait' },
    {
      measure: `${when}: one change of another release`,
      value: busy / idle,
      unit: '×',
      target: { atMost: 1.2 },
      detail,
    },
  ];
}
