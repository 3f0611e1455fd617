import { setTimeout as sleep } from 'node:timers/promises';
import { Releases, UNINSTALL_FINALIZER } from '@belay/api';
import { anyObjectSchema, hasFinalizer, type AnyObject } from '@belay/k8s';
import type { Belay } from '../belay';
import { digits, median, timed, type Figure } from '../figure';

const SAMPLES = 200;
const WARM_UP = 100;
/** Lets the apps finish with one write before the next is timed. */
const PAUSE = 25;

/**
 * PUTs of a deployed Release, in turns. One is rebuilt without the finalizer, so that the guard has to put it back.
 * The other is the object as it was read, which the API server does not send to the guard.
 */
export async function measureGuard(belay: Belay): Promise<Figure[]> {
  const { client } = belay.cluster;
  const [key] = await belay.prepareKeys('guard', 1);
  if (!key) throw new Error('No release key was prepared.');
  await belay.ready(key, await belay.apply(key, 1));
  const path = `/apis/${Releases.apiVersion}/namespaces/${key.namespace}/${Releases.plural}/${key.name}`;
  let live = anyObjectSchema.parse(await client.request({ method: 'GET', path }));

  const put = async (metadata: Partial<AnyObject['metadata']>): Promise<number> => {
    const body = { ...live, metadata: { ...metadata, annotations: { over: live.metadata.resourceVersion } } };
    let answer: unknown;
    const ms = await timed(async () => (answer = await client.request({ method: 'PUT', path, body })));
    live = anyObjectSchema.parse(answer);
    if (!hasFinalizer(live, UNINSTALL_FINALIZER)) throw new Error('The guard did not keep the finalizer.');
    await sleep(PAUSE);
    return ms;
  };
  const [guarded, plain]: [number[], number[]] = [[], []];
  for (let sample = 0; sample < WARM_UP + SAMPLES; sample++) {
    guarded.push(await put({ ...key, resourceVersion: live.metadata.resourceVersion }));
    plain.push(await put(live.metadata));
  }
  const [slow, fast] = [median(guarded.slice(WARM_UP)), median(plain.slice(WARM_UP))];
  const detail = `${digits(slow)} ms against ${digits(fast)} ms`;
  return [{ measure: 'A guarded PUT', value: slow / fast, unit: '×', target: { atMost: 1.5 }, detail }];
}
