import { Option } from 'commander';
import { notEmpty, type BelayCommand } from '../../command';

/** The flags for HelmReleases in files. */
export function addFileFlags(command: BelayCommand): BelayCommand {
  const collect = (path: string, earlier: string[] = []): string[] => [...earlier, notEmpty(path)];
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
