import { withCluster, type ClusterOptions } from '../cluster';
import type { BelayCommand } from '../command';
import { applyMoves } from './apply/apply';
import { addFileFlags } from './files/flags';
import { migrateFiles, type FileOptions } from './files/migrate-files';
import { addLiveFlags, type LiveOptions } from './flags';
import { printLive } from './print-live';

type Options = ClusterOptions & LiveOptions & Partial<FileOptions>;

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
