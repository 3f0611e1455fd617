import { copyFileSync, cpSync, existsSync, mkdirSync, realpathSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { execa } from 'execa';
import which from 'which';
import type { Buildah } from './buildah';

const SUITE = 'trixie';
const AUTHORITIES = '/etc/ssl/certs/ca-certificates.crt';

/** Makes stand-ins for the Dockerfile's base images, with no registry. Returns the build arguments that name them. */
export async function makeBases(buildah: Buildah, cache: string): Promise<Record<string, string>> {
  const debian = await debianRoot(cache);
  const base = await buildah.derive('scratch', 'localhost/base', async (root, container) => {
    await execa('cp', ['-a', `${debian}/.`, root]);
    await buildah.run(
      'config',
      '--env',
      'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
      container,
    );
    // The image takes only the file `node`, so libraries that it was installed with must be in the base.
    for (const library of await ownLibraries()) {
      copyFileSync(library, join(root, 'usr/local/lib', basename(library)));
    }
  });
  const node = await buildah.derive(base, 'localhost/node', async (root, container) => {
    const install = 'apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl libatomic1';
    await buildah.run('run', '--network=host', container, 'sh', '-c', install);
    cpSync(process.execPath, join(root, 'usr/local/bin/node'));
    const npm = dirname(dirname(realpathSync(await which('npm'))));
    cpSync(npm, join(root, 'usr/local/lib/node_modules/npm'), { recursive: true });
    symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm'));

    // npm reaches its registry as it does on this machine. None of this is copied into the image.
    copyFileSync(AUTHORITIES, join(root, 'host-authorities.crt'));
    const { stdout: registry } = await execa('npm', ['config', 'get', 'registry']);
    const variables = [`npm_config_registry=${registry}`, 'NODE_EXTRA_CA_CERTS=/host-authorities.crt'];
    await buildah.run('config', ...variables.flatMap((variable) => ['--env', variable]), container);
  });
  return { BASE_IMAGE: base, NODE_IMAGE: node, BUILD_IMAGE: node };
}

/** debootstrap takes about a minute, so its result is kept. */
async function debianRoot(cache: string): Promise<string> {
  const root = join(cache, SUITE);
  if (existsSync(root)) return root;
  const unfinished = `${root}.unfinished`;
  rmSync(unfinished, { recursive: true, force: true });
  mkdirSync(cache, { recursive: true });
  await execa('debootstrap', ['--variant=minbase', SUITE, unfinished]);
  renameSync(unfinished, root);
  return root;
}

/** The shared libraries that came with this Node, as conda's do. Node's own releases have none. */
async function ownLibraries(): Promise<string[]> {
  const { stdout } = await execa('ldd', [process.execPath]);
  const beside = `${dirname(process.execPath)}/../lib/`;
  return [...stdout.matchAll(/=> (\S+)/g)].flatMap(([, path = '']) => (path.startsWith(beside) ? path : []));
}
