import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run, searchPath } from '../host';
import type { Route, RouteContext } from './route';

// The system's hooks expect root, and refresh the system's own state.
const NO_HOOKS = ['Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success'].map((hook) => `#clear APT::Update::${hook};\n`);

/** Downloads and unpacks packages with lists of its own: that needs no root, and installs nothing on the system. */
export function aptRoute(context: RouteContext): Route {
  const state = join(context.scratch, 'apt');
  const config = join(state, 'apt.conf');
  const options = ['-q', '-c', config, '-o', `Dir::State::Lists=${join(state, 'lists')}`, '-o', `Dir::Cache=${state}`];
  let updated: Promise<void> | undefined;

  async function update(): Promise<void> {
    const [aptGet] = await searchPath(['apt-get'], context);
    if (!aptGet) throw new Error('apt-get is not on PATH');
    await mkdir(join(state, 'lists', 'partial'), { recursive: true });
    await writeFile(config, NO_HOOKS.join(''));
    // One broken third-party source fails the update but leaves the other lists usable: the download decides.
    await run(aptGet, [...options, 'update'], context).catch((error: Error) => {
      context.signal?.throwIfAborted();
      context.onProgress(`  ${error.message}`);
    });
  }

  return {
    source: 'apt',
    offer({ debian }) {
      if (!debian) return undefined;
      return async (folder) => {
        await (updated ??= update());
        await run('apt-get', [...options, 'download', debian.package], context, { cwd: folder });
        for (const deb of await readdir(folder))
          await run('dpkg-deb', ['-x', join(folder, deb), join(folder, 'root')], context);
        const program = join(folder, 'root', debian.path);
        if (debian.dataDir) await makeRelative(program, debian.dataDir);
        return program;
      };
    },
  };
}

/** Relocates a path that is compiled in, as conda does. Moving its first slash keeps its length: `usr//share`. */
async function makeRelative(program: string, path: string): Promise<void> {
  const content = await readFile(program);
  const relative = path.slice(1).replace('/', '//');
  for (let at = content.indexOf(path); at >= 0; at = content.indexOf(path, at + 1)) content.write(relative, at);
  await writeFile(program, content);
}
