import { expect, test } from 'vitest';
import { parseManifest } from '../objects/manifest';
import { expired } from './backup';
import { amendmentFor } from './repair';
import type { Problem } from './rules/diagnose';

const apis = [
  { apiVersion: 'extensions/v1beta1', kind: 'Ingress', successor: 'networking.k8s.io/v1' },
  { apiVersion: 'policy/v1beta1', kind: 'PodSecurityPolicy' },
];
const edit = amendmentFor([{ type: 'removed API', apis } as Problem]).manifest!;

const document = (apiVersion: string, kind: string, rest = '') =>
  `---\n# Source: app/templates/x.yaml\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: web\n${rest}`;

test('a kind that lives on is moved, one that is gone is dropped, and every other byte stays', async () => {
  const rest = 'spec:\n  mode:   0644 # octal\n  ref:\n    apiVersion: extensions/v1beta1\n';
  const bystander = document('extensions/v1beta1', 'Other', rest);
  expect(
    await edit(
      document('"extensions/v1beta1"', 'Ingress', rest) + document('policy/v1beta1', 'PodSecurityPolicy') + bystander,
    ),
  ).toBe(document('networking.k8s.io/v1', 'Ingress', rest) + bystander);
});

test.each([
  ['JSON', '{"apiVersion": "extensions/v1beta1", "kind": "Ingress", "metadata": {"name": "web"}}'],
  ['an indented document', '  apiVersion: extensions/v1beta1\n  kind: Ingress\n  metadata: {name: web}'],
  [
    'a List',
    'apiVersion: v1\nkind: List\nitems:\n- {apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: web}}\n- {apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: web}}',
  ],
  ['a typed list', 'apiVersion: extensions/v1beta1\nkind: IngressList\nitems:\n- metadata: {name: web}'],
])('an object in %s is moved too', async (_, text) => {
  expect(await parseManifest(await edit(`---\n${text}\n`))).toEqual([
    { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', name: 'web', keep: false },
  ]);
});

const DAY = 86_400_000;
const NOW = 100 * DAY;
const backup = (name: string, release: string, age: number) => ({
  metadata: {
    name,
    uid: name,
    resourceVersion: '1',
    creationTimestamp: new Date(NOW - age).toISOString(),
    labels: { 'belay.dev/backup': release },
  },
});
const names = (backups, ...kept: string[]) => expired(backups, NOW, new Set(kept)).map(({ metadata }) => metadata.name);

test('backups expire after 30 days, and beyond the ten newest of their own release', async () => {
  const many = Array.from({ length: 12 }, (_, at) => backup(`a${at}`, 'a', at * 1000));
  expect(names([...many, backup('recent', 'b', 29 * DAY), backup('old', 'b', 31 * DAY)])).toEqual([
    'a10',
    'a11',
    'old',
  ]);
});

test('the backups of the repair at hand never expire, however many or old they are', async () => {
  const many = Array.from({ length: 12 }, (_, at) => backup(`a${at}`, 'a', 40 * DAY));
  expect(names([...many, backup('earlier', 'a', 0)], ...many.map(({ metadata }) => metadata.name))).toEqual([
    'earlier',
  ]);
});
