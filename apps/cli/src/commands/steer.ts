import { Releases, type Release } from '@belay/api';
import { messageOf } from '@belay/k8s';
import type { Command } from 'commander';
import { describeScope, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import { getRelease, noCrd } from '../read/releases';
import { setSuspended } from '../rollouts/steer';
import { parseTarget } from '../rollouts/target';
import { assertMayWait, nameOf, patchRelease, warnOfOutage, type RequestOptions } from '../steering/request';
import { STEERINGS, type Steering } from '../steering/steerings';
import { awaitOutcomes } from '../steering/wait';
import { fail, say, withProgress } from '../terminal/output';

interface Options extends RequestOptions {
  selector?: string;
  all?: boolean;
}

const AT_ONCE = 10;

export function addSteering(program: BelayCommand): void {
  for (const steering of STEERINGS) {
    const command = program.command(steering.verb).description(steering.description);
    const usage = steering.takesMany ? '[name]' : '<name>';
    if (steering.suspends === undefined) command.releaseArgument(usage, 'the Release');
    else command.targetArgument(usage, 'the Release');
    if (steering.takesMany) command.selectionFlags().hook('preAction', checkChoice);
    else command.namespaceFlag();
    if (steering.judge) command.waitFlags();
    command
      .belayNamespaceFlag()
      .examples(steering.examples)
      .clusterAction((session, name: string | undefined, options: Options) => steer(session, name, options, steering));
  }
}

/** As with kubectl, leaving the name out never changes every Release by itself. */
function checkChoice(command: Command): void {
  const { selector, all, allNamespaces } = command.opts<Options>();
  const hasName = command.args.length > 0;
  if (hasName && allNamespaces)
    command.error('error: a name is of one namespace: give that with -n, and leave out -A.');
  if (!hasName && !selector && !all) command.error("error: give a Release's name, -l with labels, or --all.");
}

async function steer(session: Session, name: string | undefined, options: Options, steering: Steering): Promise<void> {
  const target = parseTarget(name);
  if (target) return setSuspended(session, target, steering.suspends === true, options);
  const releases = await withProgress('Reading the cluster', async () =>
    name === undefined ? select(session, options) : [await getRelease(session, name)],
  );
  await assertMayWait(session, options);

  const asked = { session, isByName: name !== undefined };
  const changed: Release[] = [];
  for (let at = 0; at < releases.length; at += AT_ONCE) {
    const batch = releases.slice(at, at + AT_ONCE);
    const results = await Promise.allSettled(
      batch.map((release) => patchRelease(session, release, (live) => steering.change(live, asked))),
    );
    for (const [index, result] of results.entries()) {
      if (result.status === 'fulfilled') {
        say(`${nameOf(result.value.before)} ${steering.outcome(result.value, asked)}`);
        changed.push(result.value.after);
      } else if (asked.isByName) throw result.reason;
      // One Release that is refused must not keep the others from being suspended.
      else fail(`${nameOf(batch[index] as Release)}: ${messageOf(result.reason)}`);
    }
  }
  if (changed.length > 0) await warnOfOutage(session, options, changed);

  const { judge } = steering;
  if (!options.wait || !judge) return;
  const awaited = changed.map((release) => ({ release, judge: judge(release) }));
  await awaitOutcomes(session, awaited, options.timeout);
}

async function select(session: Session, { selector }: Options): Promise<Release[]> {
  const releases = await session.client.listIfServed(Releases, { namespace: session.scope, labelSelector: selector });
  if (!releases) throw new Error(noCrd(session));
  if (releases.length > 0) return releases;
  throw new Error(
    `There is no Release${selector ? ` with ${selector}` : ''} in ${describeScope(session)}. Nothing was changed.`,
  );
}
