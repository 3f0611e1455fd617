import { APP_NAMES } from '@belay/api';
import { FsTree } from 'nx/src/generators/tree';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import generateApp from './app.mjs';

/** It reads this workspace, and keeps its changes in memory. */
const workspace = () => new FsTree(process.cwd(), false);

test('it adds to two lists, changes no other file, and can run again', async () => {
  const tree = workspace();
  const added = ['first-of-two', `${'long-'.repeat(7)}name2`];
  for (const name of added) await generateApp(tree, { name });

  const changed = tree.listChanges().filter(({ type }) => type !== 'CREATE');
  expect(changed.map(({ path }) => path).sort()).toEqual(['deploy/chart/values.yaml', 'libs/api/src/apps.ts']);
  const [list] = /APP_NAMES = \[.*?\]/s.exec(tree.read('libs/api/src/apps.ts', 'utf8'));
  expect(list.match(/(?<=')[\w-]+(?=')/g)).toEqual([...APP_NAMES, ...added]);
  const [before, after] = [workspace(), tree].map((each) => parse(each.read('deploy/chart/values.yaml', 'utf8')));
  const switches = Object.fromEntries(added.map((name) => [name, { enabled: true }]));
  expect(after).toEqual({ ...before, apps: { ...before.apps, ...switches } });
});

test.each([
  [undefined, 'Give the app a name'],
  ...['Audit', 'audit_log', '../audit', '9lives', 'a--b', 'a-', 'a'.repeat(41)].map((name) => [name, 'cannot name']),
  ['no', 'YAML does not read no as a name'],
  ['dist', 'The tools ignore folders named dist'],
  ['deployer', 'taken by apps/deployer'],
  ['cli', 'taken by apps/cli'],
  ['events', 'taken by libs/events'],
  ['workspace', 'taken by tools/build'],
  ['nats', 'taken by belay-nats in deploy/chart/templates/'],
  ['etcd', 'taken by a part of the sandbox'],
  ['releases-view', "taken by the chart's belay-releases-view"],
  ['catalog-edit', "taken by the chart's belay-catalog-edit"],
])('the name %s is refused, with nothing written', async (name, message) => {
  const tree = workspace();
  await expect(generateApp(tree, { name })).rejects.toThrow(message);
  expect(tree.listChanges()).toEqual([]);
});

test('it fails when it cannot find a list, rather than leave the app out of it', async () => {
  const tree = workspace();
  tree.write('libs/api/src/apps.ts', 'export {};');
  await expect(generateApp(tree, { name: 'first-of-two' })).rejects.toThrow('Cannot find APP_NAMES');
});
