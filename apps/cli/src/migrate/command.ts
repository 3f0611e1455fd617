import { formatKey } from '@belay/k8s';
import { withCluster, type ClusterOptions, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import type { Format } from '../terminal/output';
import { addFileFlags } from './files/flags';
import { migrateFiles, type FileOptions } from './files/migrate-files';
import { readConversion } from './live';
import { printConversions, reportOn } from './print';

type Options = ClusterOptions & Partial<FileOptions> & { output?: Format };

export function addMigrate(program: BelayCommand): void {
  const command = program.command('migrate');
  addFileFlags(command)
    .option('--show-secrets', "show Secrets' content")
    .summary('print the Release for a HelmRelease')
    .description(
      'Print the Release that deploys what a HelmRelease does, and any source object that it needs. What cannot be carried over is named.',
    )
    .releaseArgument('[name]', 'the HelmRelease')
    .namespaceFlag()
    .outputFlag()
    .clusterFlags()
    .examples({ 'Print the Release for a HelmRelease': 'belay migrate web -n shop' })
    .action((name: string | undefined, options: Options) => {
      if (options.filename) return migrateFiles({ ...options, filename: options.filename });
      if (name === undefined) return command.error('error: give the name of a HelmRelease');
      return withCluster(options, (session) => printRelease(session, name, options));
    });
}

async function printRelease({ client, namespace }: Session, name: string, { output }: Options): Promise<void> {
  const key = { namespace, name };
  const conversion = await readConversion(client, key);
  if (!conversion) throw new Error(`There is no HelmRelease ${name} in namespace ${namespace}.`);
  printConversions([conversion], output);
  reportOn(`HelmRelease ${formatKey(key)}`, conversion);
}
