import type { Command } from 'commander';
import { withCluster, type ClusterOptions, type Session } from '../cluster';
import { CommandLines, named } from '../command-lines';
import {
  belayNamespaceFlag,
  checkNatsUrl,
  contextFlag,
  kubeconfigFlag,
  namespaceFlag,
  natsUrlFlag,
  outputFlag,
  releaseArgument,
} from '../flags';
import { examples } from '../invocation';
import { notFound } from '../read/releases';
import { formatData, print, type Format } from '../terminal/output';
import { withProgress } from '../terminal/progress';
import { screenOf } from '../terminal/screen';
import { explain } from '../why/explain';
import { gather, type WhySources } from '../why/gather';
import { render } from '../why/render';

type Options = ClusterOptions & WhySources & { output?: Format };

export function addWhy(program: Command): void {
  program
    .command('why')
    .description(
      'explain a Release or a HelmRelease: the cause, what Belay does next, what you can do, and the timeline',
    )
    .addArgument(releaseArgument('<name>', 'the Release, also one that is gone'))
    .addOption(namespaceFlag())
    .addOption(outputFlag())
    .addOption(natsUrlFlag())
    .addOption(belayNamespaceFlag())
    .addOption(kubeconfigFlag())
    .addOption(contextFlag())
    .addHelpText(
      'after',
      examples({
        'Why it is not ready': 'belay why web -n shop',
        'With a timeline that reaches further back': 'belay why web -n shop --nats-url nats://127.0.0.1:4222',
      }),
    )
    .action((name: string, options: Options, command: Command) => {
      checkNatsUrl(command, options.natsUrl);
      return withCluster(options, (session) => why(session, name, options));
    });
}

async function why(session: Session, name: string, options: Options): Promise<void> {
  const key = { namespace: session.namespace, name };
  const facts = await withProgress('Reading the cluster', () => gather(session, key, options));
  const run = new CommandLines(session.flags);
  const explanation = explain(facts, run);
  if (!explanation) throw await notFound(session, key);

  const more = run.belay('events', ...named(key));
  print(options.output ? formatData(options.output, explanation) : render(explanation, screenOf(), facts.now, more));
}
