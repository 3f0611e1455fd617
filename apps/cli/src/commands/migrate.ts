import { milliseconds } from '@belay/api';
import { Option } from 'commander';
import { withCluster, type ClusterOptions } from '../cluster';
import { collect, objectName, timeLimit, type BelayCommand } from '../command';
import { applyMoves } from '../migrate/apply/apply';
import type { ApplyOptions } from '../migrate/apply/move';
import { migrateFiles, type FileOptions } from '../migrate/files/migrate-files';
import { printLive } from '../migrate/print-live';
import type { Format } from '../terminal/output';

type Options = ClusterOptions &
  ApplyOptions &
  Partial<FileOptions> & { apply?: boolean; all?: boolean; output?: Format };

const DEFAULT_TIMEOUT = '15m';
/** The flags that mean nothing without another. */
const NEEDS = {
  yes: 'apply',
  allowRestart: 'apply',
  allowSecretChange: 'apply',
  full: 'apply',
  timeout: 'apply',
  allNamespaces: 'all',
  repoSecret: 'repo',
  plainHttp: 'repo',
};

export function addMigrate(program: BelayCommand): void {
  const command = program.command('migrate');
  command
    .summary('print the Release for a HelmRelease or a Helm release, or move it to Belay')
    .description(
      'Print the Release that deploys what a HelmRelease or a plain Helm release does, and any source object that it needs. What cannot be carried over is named. With -f, convert the HelmReleases in files. With --apply, move the release to Belay: that can be interrupted, and run again.',
    )
    .releaseArgument('[name]', 'the HelmRelease, or else the Helm release')
    .scopeFlags()
    .outputFlag();
  addFileFlags(addLiveFlags(command))
    .clusterFlags()
    .examples({
      'Print the Release for a HelmRelease': 'belay migrate web -n shop',
      'Move it to Belay, with no Pod restarted': 'belay migrate web -n shop --apply',
      'Move every HelmRelease': 'belay migrate --all -A --apply',
      'Move what the helm CLI installed': 'belay migrate web -n shop --repo https://charts.example.com --apply',
      'Convert the HelmReleases in a Git checkout': 'belay migrate -f clusters/ --write',
    })
    .action((name: string | undefined, options: Options) => {
      if (options.filename) return migrateFiles({ ...options, filename: options.filename });
      if (name === undefined && !options.all) return command.error('error: give the name of a release, --all or -f');
      return withCluster(options, (session) => (options.apply ? applyMoves : printLive)(session, name, options));
    });
}

/** The flags for releases in a cluster. */
function addLiveFlags(command: BelayCommand): BelayCommand {
  const timeout = new Option('--timeout <duration>', 'the limit for each wait of --apply');
  return command
    .addOption(new Option('--all', 'every HelmRelease in the namespace').conflicts('repo'))
    .addOption(new Option('--apply', 'show the plan, ask, and move the release to Belay').conflicts('output'))
    .option('-y, --yes', 'do not ask')
    .option('--allow-restart', 'go on even if Pods would restart')
    .option('--allow-secret-change', "go on even if a Secret's content would change")
    .option('--full', 'show the whole of long changes in the plan')
    .addOption(timeout.argParser(timeLimit).default(milliseconds(DEFAULT_TIMEOUT), DEFAULT_TIMEOUT))
    .option('--service-account <name>', 'the ServiceAccount that is to deploy it, if it names none', objectName)
    .option('--repo <url>', "for a plain Helm release: its chart's repository or registry")
    .option('--repo-secret <name>', 'the Secret with the credentials for --repo', objectName)
    .option('--plain-http', 'reach an oci:// registry of --repo without TLS')
    .option('--show-secrets', "show Secrets' content, and the values of a plain Helm release")
    .belayNamespaceFlag()
    .hook('preAction', () => {
      const { all, repo } = command.opts<Options>();
      if (all && command.args.length > 0) command.error('error: give a name or --all, but not both.');
      // A parser's error would quote the URL, and any password in it.
      if (repo !== undefined && !/^(https?|oci):\/\/[^/?#@\s]+([/?]\S*)?$/.test(repo))
        command.error('error: --repo must start with https://, http:// or oci://, and hold no credentials.');
      const flagOf = (name: string): string | undefined =>
        command.options.find((option) => option.attributeName() === name)?.long;
      for (const [name, needed] of Object.entries(NEEDS)) {
        if (command.getOptionValueSource(name) === 'cli' && !command.getOptionValue(needed))
          command.error(`error: ${flagOf(name)} goes with ${flagOf(needed)}.`);
      }
    });
}

/** The flags for HelmReleases in files. */
function addFileFlags(command: BelayCommand): BelayCommand {
  const filename = new Option('-f, --filename <path>', 'convert a file or a folder, or - for stdin; can be repeated');
  return command
    .addOption(filename.argParser(collect).conflicts(['output', 'apply', 'all', 'repo', 'serviceAccount']))
    .option('-w, --write', 'with -f: rewrite the files, and print nothing')
    .hook('preAction', () => {
      const { filename: paths, write } = command.opts<{ filename?: string[]; write?: boolean }>();
      if (paths && command.args.length > 0) command.error('error: give a name or -f, but not both.');
      if (write && (!paths || paths.includes('-')))
        command.error('error: --write needs files or folders, given with -f.');
    });
}
