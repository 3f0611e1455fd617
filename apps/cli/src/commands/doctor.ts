import { isDeepStrictEqual } from 'node:util';
import { formatDuration, parseDuration } from '@belay/api';
import { formatKey } from '@belay/k8s';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { describeScope, withCluster, type ClusterOptions, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import { tidyBackups } from '../doctor/backups';
import { examineCluster, type DoctorResult } from '../doctor/examine';
import { remains, type Report, type Stuck } from '../doctor/finding';
import { fixAll, type Repairable } from '../doctor/fix';
import { renderFindings, renderSummary } from '../doctor/render';
import { isSameHistory } from '../doctor/storage';
import { confirm, formatData, print, say, warn, withProgress, type Format } from '../terminal/output';
import { screenOf } from '../terminal/screen';
import { counted } from '../terminal/text';

const OLDER_THAN = 15 * 60_000;
const INCOMPLETE = 1;
const PROBLEMS_REMAIN = 3;

interface Options extends ClusterOptions {
  fix?: boolean;
  yes?: boolean;
  olderThan: number;
  belayNamespace: string;
  output?: Format;
}

export function addDoctor(program: BelayCommand): void {
  program
    .command('doctor')
    .summary('find and repair stuck Helm releases, on any cluster')
    .description(
      'List the Helm releases that are stuck, contested or orphaned, each with its cause and its way out. ' +
        'It needs nothing installed in the cluster, and changes nothing without --fix.',
    )
    .releaseArgument('[name]', 'a Helm release, or the Release or HelmRelease that drives one')
    .option('--fix', 'repair the stuck ones, after a backup of each revision that changes')
    .option('-y, --yes', 'with --fix, do not ask')
    .addOption(
      new Option(
        '--older-than <duration>',
        'spare what has changed within this time, or has a running hook; 0s spares nothing',
      )
        .argParser(parseAge)
        .default(OLDER_THAN, formatDuration(OLDER_THAN)),
    )
    .scopeFlags()
    .belayNamespaceFlag()
    .outputFlag()
    .clusterFlags()
    .addHelpText('after', '\nThe exit status is 3 while problems remain.')
    .examples({
      'Examine every release in the cluster': 'belay doctor -A',
      'Helm says "another operation is in progress", and none is': 'belay doctor web -n shop --fix --older-than 0s',
      'In a pipeline, before helm upgrade': 'belay doctor -n shop --fix --yes',
    })
    .action(async (name: string | undefined, options: Options, command: Command) => {
      if (options.yes && !options.fix)
        command.error('error: --yes answers the question of --fix. Add --fix, or leave it out.');
      if (options.fix && !options.yes && (options.output || !process.stdin.isTTY)) {
        const why = options.output ? 'cannot ask with --output' : 'there is no terminal to ask on';
        command.error(
          `error: --fix asks before it repairs, and ${why}. Add --yes to go ahead, or leave --fix out to see what it would do.`,
        );
      }
      process.exitCode = await withCluster(options, (session) => doctor(session, name, options));
    });
}

async function doctor(session: Session, name: string | undefined, options: Options): Promise<number> {
  const { fix = false, yes, olderThan, belayNamespace, output } = options;
  const screen = screenOf();
  const examine = (): Promise<DoctorResult> =>
    withProgress('Examining Helm releases', () =>
      examineCluster(session, { name, olderThan, belayNamespace, toFix: fix }),
    );
  const first = await examine();
  let { report, repairable } = first;

  const asks = fix && !yes && repairable.size > 0;
  let isAgreed = fix;
  if (asks) {
    print(renderFindings(screen, report.findings, Date.now()));
    isAgreed = await confirm(`Back up and repair ${counted(repairable.size, 'stuck release')}?`);
    print(['']);
    // The user may have answered hours later, and Belay or Flux can have started since.
    if (isAgreed) ({ report, repairable } = stillAgreed(repairable, await examine()));
    else repairable = new Map();
  }
  if (isAgreed) await tidyBackups(session, name);
  const outcomes = fix
    ? await withProgress('Repairing', () => fixAll(session.client, repairable))
    : new Map<Stuck, Stuck>();
  report = {
    ...report,
    findings: report.findings.map((each) => (each.type === 'stuck' && outcomes.get(each)) || each),
  };

  if (output) print(formatData(output, report));
  else {
    print(renderFindings(screen, asks ? [...outcomes.values()] : report.findings, Date.now(), { brief: asks }));
    print(renderSummary(screen, report, describeScope(session)));
    suggestFix(session, report, name, olderThan);
  }
  if (report.findings.some(remains)) return PROBLEMS_REMAIN;
  return first.isComplete ? 0 : INCOMPLETE;
}

/** Narrows a second examination to the repairs that the user was shown and agreed to. */
function stillAgreed(shown: ReadonlyMap<Stuck, Repairable>, again: DoctorResult): DoctorResult {
  const agreed = new Map([...shown].map(([finding, stuckRelease]) => [formatKey(finding), { finding, stuckRelease }]));
  const same = [...again.repairable].filter(([finding, { history }]) => {
    const before = agreed.get(formatKey(finding));
    return (
      before &&
      isSameHistory(before.stuckRelease.history, history) &&
      isDeepStrictEqual(before.finding.problems, finding.problems)
    );
  });
  const changed = shown.size - same.length;
  if (changed > 0) warn(`Skipping ${counted(changed, 'release')} that changed while the question stood.`);
  return { ...again, repairable: new Map(same) };
}

function suggestFix({ scope, run }: Session, { findings }: Report, name: string | undefined, olderThan: number): void {
  const count = findings.filter((each) => each.type === 'stuck' && each.state === 'repairable').length;
  if (count === 0) return;
  const words = [
    ...(name === undefined ? [] : [name]),
    ...(scope ? ['-n', scope] : ['-A']),
    '--fix',
    ...(olderThan === OLDER_THAN ? [] : ['--older-than', formatDuration(olderThan)]),
  ];
  const text = run.belay('doctor', ...words);
  say(`To back up and repair ${counted(count, 'release')}, run: `, { text, tone: 'command' });
}

function parseAge(text: string): number {
  const age = text === '0' ? 0 : parseDuration(text);
  if (age === undefined) throw new InvalidArgumentError('It must be a duration with a unit, such as 0s, 15m or 1h30m.');
  return age;
}
