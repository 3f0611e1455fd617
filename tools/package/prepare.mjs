// npm's `prepare`: builds what the package holds. It can run before any dependency is installed.
import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, rmSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..', '..');
const { env } = process;
const isGlobal = env.npm_config_global === 'true' || env.npm_config_location === 'global';
const isOwnInstall =
  ['ci', 'install', 'install-ci-test', 'install-test'].includes(env.npm_command ?? '') &&
  isRoot(env.npm_config_local_prefix);

// npm installs from git in two steps, and both come here: an `npm install` in a temporary clone, and packing that.
if (isOwnInstall && isGlobal && env._PACOTE_NO_PREPARE_) undoLinkToClone();
else if (isGlobal || !isOwnInstall) build();

/** @returns {void} */
function build() {
  // With -g, which the first step inherits, the clone has got no dependencies.
  if (!existsSync(join(root, 'node_modules', 'esbuild'))) {
    const flags = ['--global=false', '--location=project', `--prefix=${root}`, '--include=dev', '--dry-run=false'];
    run('npm', ['ci', ...flags, '--ignore-scripts', '--no-audit', '--no-fund']);
  }
  const apps = readdirSync(join(root, 'apps')).filter((app) => existsSync(join(root, 'apps', app, 'src', 'main.ts')));
  // The bundle of an app that has been removed must not be packed.
  rmSync(join(root, 'dist', 'apps'), { recursive: true, force: true });
  run(process.execPath, ['tools/build/bundle.mjs', ...apps, 'all']);
}

/**
 * With -g, the first step has put a link to the clone where the package is about to go. npm would unpack through
 * the link, delete the clone, and report success. So the empty folder that it had made is put back.
 * @returns {void}
 */
function undoLinkToClone() {
  const place = join(env.npm_config_global_prefix ?? '', 'lib', 'node_modules', env.npm_package_name ?? '');
  if (!isRoot(place) || !lstatSync(place).isSymbolicLink()) return;
  unlinkSync(place);
  mkdirSync(place);
}

/**
 * @param {string | undefined} path
 * @returns {boolean}
 */
function isRoot(path) {
  return path !== undefined && existsSync(path) && realpathSync(path) === realpathSync(root);
}

/**
 * @param {string} command
 * @param {string[]} args
 * @returns {void}
 */
function run(command, args) {
  // Nothing on stdout, where `npm pack` prints its result.
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2] });
  if (error) console.error(`Cannot run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}
