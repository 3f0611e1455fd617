import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run, searchPath } from '../host';
import type { Route, RouteContext } from './route';

export function condaRoute(context: RouteContext): Route {
  // The user's own environments and package cache stay as they are.
  const root = join(context.scratch, 'conda');
  const env = { MAMBA_ROOT_PREFIX: root, CONDA_PKGS_DIRS: join(root, 'pkgs') };

  async function extract(spec: string, command: string, folder: string): Promise<string> {
    const [manager] = await searchPath(['micromamba', 'mamba', 'conda'], context);
    if (!manager) throw new Error('none of micromamba, mamba and conda is on PATH');
    const prefix = join(folder, 'env');
    const target = ['--yes', '--quiet', '--prefix', prefix];
    // These are Go programs, which need nothing from the packages they depend on.
    await run(
      manager,
      ['create', ...target, '--no-deps', '--override-channels', '--channel', 'conda-forge', spec],
      context,
      { env },
    );
    const program = join(folder, command);
    await copyFile(join(prefix, 'bin', command), program);
    // This takes the environment off the user's list. If it fails, the list merely names a folder that is gone.
    await run(manager, ['env', 'remove', ...target], context, { env }).catch(() => {});
    return program;
  }

  return {
    source: 'conda-forge',
    offer: ({ conda, pin, commands }) =>
      conda ? (folder) => extract(`${conda}==${pin}`, commands[0], folder) : undefined,
  };
}
