import { join } from 'node:path';
import { run, searchPath } from '../host';
import type { Route, RouteContext } from './route';

export function condaRoute(context: RouteContext): Route {
  // The user's own environments and package cache stay as they are.
  const env = {
    MAMBA_ROOT_PREFIX: join(context.scratch, 'conda'),
    CONDA_PKGS_DIRS: join(context.scratch, 'conda', 'pkgs'),
    CONDA_REGISTER_ENVS: 'false',
  };

  async function create(prefix: string, spec: string): Promise<void> {
    const [manager] = await searchPath(['micromamba', 'mamba', 'conda'], context);
    if (!manager) throw new Error('none of micromamba, mamba and conda is on PATH');
    // These are Go programs, which need nothing from the packages they depend on.
    const flags = ['--yes', '--quiet', '--no-deps', '--override-channels', '--channel', 'conda-forge'];
    await run(manager, ['create', ...flags, '--prefix', prefix, spec], context, { env });
  }

  return {
    source: 'conda-forge',
    offer({ conda, pin, commands }) {
      if (!conda) return undefined;
      return async (folder) => {
        const prefix = join(folder, 'env');
        await create(prefix, `${conda}==${pin}`);
        return join(prefix, 'bin', commands[0]);
      };
    },
  };
}
