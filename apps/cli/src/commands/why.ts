import type { ClusterOptions, Session } from '../cluster';
import type { BelayCommand } from '../command';
import { named } from '../command-lines';
import { notFound } from '../read/releases';
import { parseTarget } from '../rollouts/target';
import { whyRollout } from '../rollouts/why';
import { formatData, print, withProgress, type Format } from '../terminal/output';
import { screenOf } from '../terminal/screen';
import { explain } from '../why/explain';
import { gather, type WhySources } from '../why/gather';
import { render } from '../why/render';

type Options = ClusterOptions & WhySources & { output?: Format };

export function addWhy(program: BelayCommand): void {
  program
    .command('why')
    .description(
      'explain a Release or a HelmRelease: the cause, what Belay does next, what you can do, and the timeline',
    )
    .targetArgument('<name>', 'the Release, also one that is gone')
    .namespaceFlag()
    .outputFlag()
    .natsUrlFlag()
    .belayNamespaceFlag()
    .examples({
      'Why it is not ready': 'belay why web -n shop',
      'What has halted a rollout': 'belay why releaseset/web -n shop',
      'With a timeline that reaches further back': 'belay why web -n shop --nats-url nats://127.0.0.1:4222',
    })
    .clusterAction(why);
}

async function why(session: Session, name: string, options: Options): Promise<void> {
  const target = parseTarget(name);
  if (target) return whyRollout(session, target, options);
  const key = { namespace: session.namespace, name };
  const facts = await withProgress('Reading the cluster', () => gather(session, key, options));
  const { run } = session;
  const explanation = explain(facts, run);
  if (!explanation) throw await notFound(session, key);

  const more = run.belay('events', ...named(key));
  print(options.output ? formatData(options.output, explanation) : render(explanation, screenOf(), facts.now, more));
}
