import { messageOf } from '@belay/k8s';
import { listSome, sentence } from '@belay/releases';
import { withCluster, type ClusterOptions, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import type { Detachment, DetachStep } from '../detach/step';
import { STEPS } from '../detach/steps';
import { findBelay, type BelayLiveness } from '../read/liveness';
import { tenancyOf } from '../read/tenancy';
import { say, withProgress } from '../terminal/output';

export function addDetach(program: BelayCommand): void {
  program
    .command('detach')
    .description('after Belay is stopped: remove its finalizers and webhooks, and leave the workloads running')
    .belayNamespaceFlag()
    .clusterFlags()
    .examples({
      'Once Belay is uninstalled, or scaled to zero': 'belay detach',
      'If it ran in another namespace': 'belay detach --belay-namespace platform',
    })
    .action((options: ClusterOptions & { belayNamespace: string }) =>
      withCluster(options, (session) => detach(session, options.belayNamespace)),
    );
}

async function detach({ client }: Session, namespace: string): Promise<void> {
  const tenancy = tenancyOf(namespace);
  const before = await withProgress(
    'Making sure that no replica lives, which takes as long as a Lease lasts',
    () => findBelay(client, namespace, { confirm: true }),
    { logged: true },
  );
  if (before.replicas.length > 0) {
    throw new Error(`${describeLiving(before)} It would put its finalizers back: stop it first. Nothing was changed.`);
  }

  let hasChanged = false;
  for (const step of STEPS) {
    for (const line of await run(step, { client, tenancy })) {
      say(line);
      hasChanged = true;
    }
  }

  const after = await findBelay(client, namespace);
  if (after.replicas.length > 0)
    throw new Error(`${describeLiving(after)} It started meanwhile: stop it, and detach again.`);
  const { server } = client.connection;
  say(hasChanged ? 'Belay is detached. No workload was touched.' : `Belay holds nothing in the cluster at ${server}.`);
}

async function run(step: DetachStep, detachment: Detachment): Promise<string[]> {
  try {
    return await withProgress(step.doing, () => step.run(detachment), { logged: true });
  } catch (error) {
    throw new Error(`${step.doing} failed. ${sentence(messageOf(error))} It is safe to detach again.`, {
      cause: error,
    });
  }
}

function describeLiving({ namespace, replicas }: BelayLiveness): string {
  return `Belay is running in namespace ${namespace}, by the Leases ${listSome(replicas.map(({ name }) => name))}.`;
}
