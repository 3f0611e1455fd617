import { getProjects, visitNotIgnoredFiles } from '@nx/devkit';

/** @import { Tree } from '@nx/devkit' */

/** The names of an app's Pods and replicas are built on its name, and must fit 63 characters. */
const LONGEST = 40;
/** Kubernetes reads YAML 1.1, in which these are no strings. */
const YAML_WORDS = ['y', 'n', 'yes', 'no', 'on', 'off', 'true', 'false', 'null'];
/** Git, ESLint or Prettier pass over folders of these names. */
const IGNORED_FOLDERS = ['dist', 'coverage', 'templates'];
/** The chart has roles named belay-<one of these>, but its templates never spell them out. */
const COMPUTED_ROLES = ['releases-view', 'releases-edit', 'catalog-view', 'catalog-edit', 'helm-cluster-admin'];
/** `belay dev` keeps their logs and files in the folder where the app's would go. */
const SANDBOX_PARTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'nats-server', 'nats-store', 'kubeconfig'];

/**
 * @param {Tree} tree
 * @param {string} name
 * @returns {string | undefined} Why a new app cannot have this name, if it cannot.
 */
export function whyUnfit(tree, name) {
  if (name === '') return 'Give the app a name, as in: npm run new-app -- notifier.';
  if (!/^[a-z][a-z\d]*(-[a-z\d]+)*$/.test(name) || name.length > LONGEST) {
    return (
      `${JSON.stringify(name)} cannot name an app. Start with a letter, and use at most ${LONGEST} ` +
      'lower-case letters, digits and single hyphens between them, as in audit-log.'
    );
  }
  if (YAML_WORDS.includes(name)) return `YAML does not read ${name} as a name. Choose another.`;
  if (IGNORED_FOLDERS.includes(name)) return `The tools ignore folders named ${name}. Choose another name.`;
  const holder = holderOf(tree, name);
  return holder && `The name ${name} is taken by ${holder}. Choose another.`;
}

/**
 * @param {Tree} tree
 * @param {string} name
 * @returns {string | undefined} What has the name already.
 */
function holderOf(tree, name) {
  if (COMPUTED_ROLES.includes(name)) return `the chart's belay-${name}`;
  if (SANDBOX_PARTS.includes(name)) return 'a part of the sandbox';
  let holder =
    [`apps/${name}`, `deploy/chart/apps/${name}.yaml`].find((path) => tree.exists(path)) ??
    getProjects(tree).get(name)?.root;
  // The app's objects would be called belay-<name>, as the chart's NATS is belay-nats.
  const objectName = new RegExp(`belay-${name}(?![\\w-])`);
  visitNotIgnoredFiles(tree, 'deploy/chart/templates', (path) => {
    if (objectName.test(tree.read(path, 'utf8') ?? '')) holder ??= `belay-${name} in ${path}`;
  });
  return holder;
}
