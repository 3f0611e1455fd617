// The two lists that name every app. Both are edited as text, so that their comments and layout stay.

/** @import { Tree } from '@nx/devkit' */

/**
 * Gives the app its place in `belay run`, `belay dev` and the tests.
 * @param {Tree} tree
 * @param {string} name
 * @returns {void}
 */
export function addToAppNames(tree, name) {
  insert(tree, 'libs/api/src/apps.ts', 'APP_NAMES', /^export const APP_NAMES = \[[^\]]*'/m, `, '${name}'`);
}

/**
 * @param {Tree} tree
 * @param {string} name
 * @returns {void}
 */
export function addToValues(tree, name) {
  insert(tree, 'deploy/chart/values.yaml', 'apps', /^apps:(\n+ .*)+/m, `\n  ${name}:\n    enabled: true`);
}

/**
 * @param {Tree} tree
 * @param {string} path
 * @param {string} list Its name, for the error.
 * @param {RegExp} upToLastEntry
 * @param {string} entry
 * @returns {void}
 */
function insert(tree, path, list, upToLastEntry, entry) {
  const text = tree.read(path, 'utf8') ?? '';
  if (!upToLastEntry.test(text))
    throw new Error(
      `Cannot find ${list} in ${path}. Tell tools/generator/register.mjs where it is. Nothing was written.`,
    );
  tree.write(
    path,
    text.replace(upToLastEntry, (found) => found + entry),
  );
}
