import { milliseconds } from '@belay/api';
import { Option } from 'commander';
import { objectName, timeLimit, type BelayCommand } from '../command';
import type { Format } from '../terminal/output';
import type { ApplyOptions } from './apply/move';

export interface LiveOptions extends ApplyOptions {
  apply?: boolean;
  all?: boolean;
  allNamespaces?: boolean;
  output?: Format;
}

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

/** The flags for releases in a cluster. */
export function addLiveFlags(command: BelayCommand): BelayCommand {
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
      const { all, repo } = command.opts<LiveOptions>();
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
