import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';

export const METHODS = ['tarball', 'git', 'git-dependency'] as const;
export type InstallMethod = (typeof METHODS)[number];

const ROOT = join(import.meta.dirname, '..', '..', '..');

/** Installs the package below `dir`, and returns the folder that has its commands. From git, it is the last commit. */
export async function install(method: InstallMethod, dir: string): Promise<string> {
  const prefix = join(dir, 'prefix');
  mkdirSync(prefix, { recursive: true });
  // Under `npm run`, npm's variables describe the checkout. A user's own settings stay in the .npmrc files.
  const inherited = /^(npm_(command|package_|lifecycle_|config_(local_|global_)?prefix)|INIT_CWD)/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !inherited.test(name)));
  const npm = (cwd: string, ...args: string[]): Promise<unknown> => execa('npm', args, { cwd, env, extendEnv: false });
  const { stdout: commit } = await execa('git', ['rev-parse', 'HEAD'], { cwd: ROOT });
  const gitUrl = `git+${pathToFileURL(ROOT).href}#${commit}`;

  switch (method) {
    case 'tarball': {
      await npm(ROOT, 'pack', '--pack-destination', dir);
      const tarballs = readdirSync(dir).filter((name) => name.endsWith('.tgz'));
      await npm(dir, 'install', '--global', '--prefix', prefix, '--no-audit', ...tarballs.map((name) => `./${name}`));
      return join(prefix, 'bin');
    }
    case 'git':
      await npm(dir, 'install', '--global', '--prefix', prefix, '--no-audit', gitUrl);
      return join(prefix, 'bin');
    case 'git-dependency':
      writeFileSync(join(prefix, 'package.json'), '{}');
      await npm(prefix, 'install', '--no-audit', gitUrl);
      return join(prefix, 'node_modules', '.bin');
  }
}
