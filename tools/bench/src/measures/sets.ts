import { setTimeout as sleep } from 'node:timers/promises';
import { Releases, ReleaseSets } from '@belay/api';
import { anyObjectSchema, Cache, Secrets } from '@belay/k8s';
import { createNamespace, startSandbox, type Sandbox } from '@belay/sandbox';
import pLimit from 'p-limit';
import { APPS_DIR } from '../belay';
import { PARALLEL, requestsSoFar } from '../cluster';
import { digits, type Figure } from '../figure';
import { eventually, simulateStatus } from '../harness';
import { total } from '../metrics';
import { cpuOf, memoryOf } from '../processes';

const [SMALL, LARGE] = [100, 1000];
/** Longer than BELAY_RECHECK, so that a periodic write would show. */
const REST = 60_000;
/** After its last status, a rollout still writes its Event and deletes the old template. */
const PAUSE = 2000;
const GIVE_UP_AFTER = 900_000;
const KUBECONFIG = Buffer.alloc(5000, 'x').toString('base64');
const VALUES = Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`setting-${n}`, 'a value of the usual size']));

/** The fleet app alone, with clusters that are only Secrets, and a stand-in for the deployer. */
export async function measureSets(dir: string): Promise<Figure[]> {
  const sandbox = await startSandbox({ dir, appsDir: APPS_DIR, apps: ['fleet'] });
  const stopping = new AbortController();
  try {
    simulateDeployer(sandbox, stopping.signal);
    // The first run pays for compiling the code, which would make the small size look dearer than it is.
    await rollOut(sandbox, 'warm-up', SMALL);
    const small = await rollOut(sandbox, 'small', SMALL);
    const large = await rollOut(sandbox, 'large', LARGE);

    const before = await writesSoFar(sandbox);
    await sleep(REST);
    const atRest = (await writesSoFar(sandbox)) - before;
    const memory = memoryOf(sandbox.app('fleet').pid);
    const growth = { unit: '×', target: { atMost: LARGE / SMALL } };
    const sizes = `from ${digits(SMALL)} to ${digits(LARGE)} clusters`;
    return [
      {
        measure: `CPU time ${sizes}`,
        value: large.cpu / small.cpu,
        ...growth,
        detail: `${digits(large.cpu / 1000)} s against ${digits(small.cpu / 1000)} s`,
      },
      {
        measure: `Writes ${sizes}`,
        value: large.writes / small.writes,
        ...growth,
        detail: `${digits(large.writes)} against ${digits(small.writes)}`,
      },
      {
        measure: `Peak memory with ${digits(LARGE)} clusters`,
        value: memory.peak,
        unit: ' MB',
        target: { atMost: 150 },
        detail: `${digits(memory.now)} MB at rest, with the smaller sets still there`,
      },
      {
        measure: 'Writes at rest',
        value: atRest,
        unit: '',
        target: { atMost: 0 },
        detail: `In ${REST / 1000} s. The set's status never had more than ${digits(large.statusBytes)} bytes`,
      },
    ];
  } finally {
    stopping.abort();
    await sandbox.stop();
  }
}

/** Reports each new generation of a Release as healthy, unless that is suspended. */
function simulateDeployer({ client }: Sandbox, signal: AbortSignal): void {
  const releases = new Cache(client, Releases);
  const limit = pLimit(PARALLEL);
  releases.onChange(({ object }) => {
    if (!object.spec.suspend && object.status.observedGeneration !== object.metadata.generation)
      void limit(() => simulateStatus(client, object, 'healthy'));
  });
  void releases.run(signal);
}

/** What a new set and one change of it cost. */
async function rollOut(
  sandbox: Sandbox,
  namespace: string,
  clusters: number,
): Promise<Record<'cpu' | 'writes' | 'statusBytes', number>> {
  const { client } = sandbox;
  await createNamespace(client, namespace);
  await pLimit(PARALLEL).map(Array.from({ length: clusters }).keys(), (n) => {
    const labels = { env: 'prod', ring: n % 100 === 0 ? 'canary' : n % 10 === 0 ? 'early' : 'late' };
    return client.create(Secrets, {
      metadata: { namespace, name: `cluster-${n}`, labels },
      data: { value: KUBECONFIG },
    });
  });

  const cpu = (): number => cpuOf(sandbox.app('fleet').pid).own;
  const before = { cpu: cpu(), writes: await writesSoFar(sandbox) };
  const metadata = { namespace, name: 'web' };
  const chart = { repository: 'https://charts.invalid', name: 'web', version: '1.0.0' };
  let statusBytes = 0;
  for (const round of [1, 2]) {
    const spec = {
      clusters: { selector: { matchLabels: { env: 'prod' } } },
      template: { spec: { chart, values: { ...VALUES, round, cluster: '${cluster.name}' } } },
      rollout: { stages: ['canary', 'early'].map((ring) => ({ name: ring, selector: { matchLabels: { ring } } })) },
    };
    await client.apply({ ...ReleaseSets, schema: anyObjectSchema }, { metadata, spec }, { force: true });
    const isRolledOut = async (): Promise<boolean> => {
      const status = (await client.get(ReleaseSets, metadata))?.status;
      statusBytes = Math.max(statusBytes, JSON.stringify(status).length);
      return status?.observedGeneration === round && status.rollout?.phase === 'Finished' && status.ready === clusters;
    };
    await eventually(isRolledOut, { timeout: GIVE_UP_AFTER });
  }
  await sleep(PAUSE);
  return { cpu: cpu() - before.cpu, writes: (await writesSoFar(sandbox)) - before.writes, statusBytes };
}

/** By the API server's count. The statuses of Releases, and the sets' specs, are the benchmark's own writes. */
async function writesSoFar(sandbox: Sandbox): Promise<number> {
  const writes = (await requestsSoFar(sandbox)).filter(
    ({ labels: { verb = '', resource = '', subresource } }) =>
      ['POST', 'PUT', 'PATCH', 'DELETE'].includes(verb) &&
      (resource === 'releases' ? !subresource : ['releasesets', 'controllerrevisions', 'events'].includes(resource)),
  );
  return total(writes);
}
