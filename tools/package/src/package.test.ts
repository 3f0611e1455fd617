import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { APP_NAMES } from '@belay/api';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
// eslint-disable-next-line @nx/enforce-module-boundaries -- The set-up scripts' helper is in no library.
import { scratchWorkspace } from '../../setup/scratch';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

test('the tarball holds only the bundles, and installs three commands', { timeout: 180_000 }, async () => {
  const apps = [...APP_NAMES, 'cli', 'all'];
  const cwd = scratchWorkspace({
    copy: [...apps.map((app) => `dist/apps/${app}`), 'README.md', 'LICENSE', '.gitignore', 'deploy/examples'],
    // The bundles are built already.
    files: { 'package.json': { ...manifest, scripts: {} } },
  });
  const env = { PATH: `${cwd}/prefix/bin:${process.env.PATH}`, HOME: cwd, KUBECONFIG: '/dev/null' };
  const $ = execa({ cwd, env, extendEnv: false });
  const [{ filename, files }] = JSON.parse((await $`npm pack --json --offline`).stdout);
  const bundles = apps.map((app) => `dist/apps/${app}/main.mjs`);
  expect(files.map(({ path }) => path).sort()).toEqual(
    [
      'LICENSE',
      'README.md',
      'package.json',
      'dist/apps/cli/launch.mjs',
      'dist/apps/deployer/worker.mjs',
      ...bundles,
    ].sort(),
  );

  await $`npm install --global --offline --prefix prefix ./${filename}`;
  rmSync(join(cwd, 'dist'), { recursive: true });
  expect((await $`belay --version`).stdout).toBe(manifest.version);
  expect((await $`kubectl-belay manifests --help`).stdout).toContain('\n  kubectl belay manifests --show-values');
  expect((await $`kubectl_complete-belay mani`).stdout).toMatch(/^manifests\t.*\n:4$/);

  // An app must not have the commands in its memory.
  writeFileSync(join(cwd, 'prefix/lib/node_modules/belay/dist/apps/cli/main.mjs'), 'process.exit(99)');
  const run = $({ reject: false });
  expect(await run`belay run plunger`).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/^Cannot use/) });
  expect((await run`belay run plunger finalizer`).stderr).toMatch(/^Cannot use/);
  for (const args of [['cli'], ['../apps/plunger'], ['plunger', '--help']])
    expect((await run`belay run ${args}`).exitCode).toBe(99);
});

// The variables are those that npm 10 and 11 set. `npm run check:package` goes through npm itself.
describe('prepare', () => {
  function setUp() {
    const root = scratchWorkspace({
      copy: ['tools/build', 'tools/package/prepare.mjs', 'tsconfig.base.json'],
      link: ['node_modules'],
      files: { 'apps/tiny/src/main.ts': 'export {};', 'libs/controller/src/index.ts': 'export const runApps = 1;' },
    });
    const prepare = (env: object) =>
      execa(process.execPath, ['tools/package/prepare.mjs'], { cwd: root, extendEnv: false, env: { ...env } });
    return { root, prepare };
  }

  test.each([
    ['npm ci in the checkout', 'ci', '.', false],
    ['npm install in the checkout', 'install', '.', false],
    ['npm pack', 'pack', '.', true],
    ['npm ci in a project that depends on the git URL', 'ci', 'apps', true],
  ])('for %s (npm %s, in %s) it builds: %s', async (_, command, project, builds) => {
    const { root, prepare } = setUp();
    const { stdout } = await prepare({ npm_command: command, npm_config_local_prefix: join(root, project) });
    expect([stdout, existsSync(join(root, 'dist/apps/tiny/main.mjs'))]).toEqual(['', builds]);
  });

  test.each([
    ["npm's temporary clone is replaced by a folder", { _PACOTE_NO_PREPARE_: 'git+file:///belay' }, false],
    ["the user's checkout stays", {}, true],
  ])('in a global install, a link to %s', async (_, env, stays) => {
    const { root, prepare } = setUp();
    const place = join(root, 'prefix/lib/node_modules/belay');
    mkdirSync(join(place, '..'), { recursive: true });
    symlinkSync(root, place);
    await prepare({
      npm_command: 'install',
      npm_package_name: 'belay',
      npm_config_global: 'true',
      npm_config_local_prefix: root,
      npm_config_global_prefix: join(root, 'prefix'),
      ...env,
    });
    expect([lstatSync(place).isSymbolicLink(), readdirSync(place).includes('dist')]).toEqual([stays, stays]);
  });
});
