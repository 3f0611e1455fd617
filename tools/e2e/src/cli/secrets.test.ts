import { createHash } from 'node:crypto';
import { beforeAll, expect, test } from 'vitest';
import { packageChart, TestRelease, useWorld } from '../harness';
import { chartManifest, fileOf, IN_CONFIG_MAP, releaseManifest, secretManifest } from './diffing';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
beforeAll(() => world.startApps());

const [OLD, NEW, FOUND_OLD, FOUND_NEW] = ['Zq7old/Wk+x93', 'Vb4new/Jt+y58', 'Hn2lookedUpOld', 'Rc6lookedUpNew'];
const PINS = [48151623, 42108642];

/** Every way in which the chart below spells a secret. */
const SPELLINGS = [
  ...[OLD, NEW, FOUND_OLD, FOUND_NEW].flatMap((secret) => [
    secret.slice(0, 6),
    secret.toUpperCase(),
    encodeURIComponent(secret),
    btoa(secret).slice(0, 12),
    btoa(`user:${secret}`).slice(8),
    createHash('sha256').update(secret).digest('hex').slice(0, 10),
  ]),
  ...PINS.map(String),
];
const leaksIn = (text: string) => SPELLINGS.filter((spelling) => text.includes(spelling));

const TEMPLATE = `{{- $password := .Values.password }}
{{- $found := (lookup "v1" "Secret" .Release.Namespace "other").data | default dict }}
apiVersion: v1
kind: Secret
metadata: {name: credentials}
stringData: {password: {{ quote $password }}, user: shop}
---
# The password is {{ $password }}.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {checksum: {{ sha256sum $password | quote }}}
data:
  colour: {{ .Values.colour }}
  upper: {{ upper $password | quote }}
  auth: {{ printf "user:%s" $password | b64enc }}
  pin: {{ int .Values.pin | quote }}
  found: {{ $found.token | default "" | b64dec | quote }}
  {{ trunc 6 $password }}: as a key
  {{- if .Values.legacy }}
  legacy: {{ b64enc $password }}
  legacyFound: {{ $found.token }}
  {{- end }}
  file: |
    colour = {{ .Values.colour }}
    url = postgres://shop:{{ urlquery $password }}@db
    mode = fast
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: main
          image: web
          args: [{{ if not .Values.legacy }}--new, {{ end }}{{ printf "--password=%s" $password | quote }}]
          {{- if .Values.legacy }}
          env: [{name: PASSWORD, value: {{ sha256sum $password | quote }}}]
          {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ if .Values.legacy }}legacy{{ else }}named-{{ sha256sum $password | trunc 10 }}{{ end }}}
data: {password: {{ quote $password }}}
`;

const FROM_SECRET = { valuesFrom: [{ kind: 'Secret', name: 'values' }] };
const valuesOf = (namespace, password, pin) =>
  secretManifest(namespace, 'values', { 'values.yaml': JSON.stringify({ password, pin }) });

/** A deployed Release whose Secrets have changed since, and whose upgrade awaits approval. */
async function planted() {
  const namespace = await world.namespace({ tenant: true });
  const chart = chartManifest(namespace, await packageChart({ files: { 'templates/all.yaml': TEMPLATE } }));
  await world.apply(chart);
  await world.apply(valuesOf(namespace, OLD, PINS[0]));
  await world.apply(secretManifest(namespace, 'other', { token: FOUND_OLD }));
  const spec = { ...IN_CONFIG_MAP, ...FROM_SECRET, approval: 'Manual', values: { colour: 'crimson', legacy: true } };
  const web = await TestRelease.create(world, { namespace, name: 'web' }, spec);
  await web.deployed(1);

  const values = valuesOf(namespace, NEW, PINS[1]);
  await world.apply(secretManifest(namespace, 'other', { token: FOUND_NEW }));
  await world.apply(values);
  await web.edit({ values: { colour: 'teal', legacy: false } });
  await web.reaches('AwaitingApproval');
  const file = fileOf(world, releaseManifest(namespace, { ...spec, values: { colour: 'teal' } }), values, chart);
  return { namespace, web, spec, file };
}

test('a planted secret, old or new and in any spelling, is in the output of no command', async () => {
  const { namespace, spec, file } = await planted();
  const inline = { colour: 'teal', password: 'public', pin: 1 };
  const withoutSecret = fileOf(world, releaseManifest(namespace, { ...spec, valuesFrom: [], values: inline }));
  const commands: [exitCode: number, ...args: string[]][] = [
    [3, 'diff', 'web', '-n', namespace, '--full'],
    [3, 'diff', '-f', file, '-o', 'json'],
    [3, 'diff', '-f', withoutSecret, '-o', 'markdown'],
    [0, 'template', '-f', file],
  ];
  const outputs = [];
  for (const [exitCode, ...args] of commands) {
    const run = await world.belay(...args);
    expect(run.exitCode, run.stderr).toBe(exitCode);
    expect(leaksIn(run.stdout + run.stderr), run.stdout).toEqual([]);
    outputs.push(run.stdout);
  }

  // What is no secret stays readable, also beside one.
  expect(outputs[0]).toContain('-colour: crimson\n+colour: teal\n');
  expect(outputs[0]).toContain('+colour = teal\n+(hidden)\n mode = fast');
  expect(outputs[0]).toContain('/credentials\n@@ data @@\n-password: (hidden)\n+password: (hidden)\n\n');
  expect(outputs[3]).toContain('    colour = teal\n    (hidden)\n    mode = fast');

  const shown = await world.belay('diff', 'web', '-n', namespace, '--show-secrets');
  expect(leaksIn(shown.stdout)).toEqual(expect.arrayContaining([OLD.toUpperCase(), NEW.toUpperCase(), 'Hn2loo']));
  expect((await world.belay('template', '-f', file, '--show-secrets')).stdout).toContain(`The password is ${NEW}.`);
});

test('nor is it in the plan, or in what the commands that steer print, up to a rollback', async () => {
  const { namespace, web } = await planted();
  const { plan } = (await web.get()).status;
  // Whoever lists the objects sees their names, so a plan and a history show them as the chart made them.
  const { name } = plan.changes.find(({ action }) => action === 'Create').object;
  const leaksBesideName = (text: string) => leaksIn(text.replaceAll(name, ''));
  expect(leaksBesideName(JSON.stringify(plan))).toEqual([]);

  const commands = ['why', 'status -o yaml', 'approve --wait', 'redeploy --wait', 'retry --wait', 'rollback 1 --wait'];
  let printed = '';
  for (const command of [...commands, 'suspend', 'history', 'history -o json', 'events', 'doctor', 'resume']) {
    const [verb, ...args] = command.split(' ');
    const run = await world.belay(verb, 'web', ...args, '-n', namespace);
    expect(run.exitCode, `${command}: ${run.stderr}`).toBe(0);
    printed += run.stdout + run.stderr;
  }
  expect(leaksBesideName(printed), printed).toEqual([]);
  expect(printed).toContain('Values: ~colour, ~legacy, ~password, ~pin.');
});

test('a chart that renders with no other secret has every value hidden', async () => {
  const template = `{{ if ne (sha256sum .Values.password) "${createHash('sha256').update(NEW).digest('hex')}" }}{{ fail "no" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {upper: {{ upper .Values.password | quote }}}}`;
  const chart = chartManifest('shop', await packageChart({ files: { 'templates/all.yaml': template } }));
  const release = releaseManifest('shop', { ...IN_CONFIG_MAP, ...FROM_SECRET });
  const run = await world.belay('template', '-f', fileOf(world, release, valuesOf('shop', NEW, 1), chart));
  expect(run).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('Every value is hidden') });
  expect(run.stdout).toContain('name: settings\ndata:\n  upper: (hidden)');
});

test('a chart that refuses an upgrade unless lookup finds its password has only that hidden', async () => {
  const template = `{{- $found := (lookup "v1" "Secret" .Release.Namespace "other").data | default dict }}
{{- if and .Release.IsUpgrade (not $found) }}{{ fail "give the current password" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: {{ .Values.colour }}, {{ .Values.colour }}: "{{ $found.token }}"}}`;
  const namespace = await world.namespace({ tenant: true });
  await world.apply(chartManifest(namespace, await packageChart({ files: { 'templates/all.yaml': template } })));
  await world.apply(secretManifest(namespace, 'other', { token: FOUND_OLD }));
  const spec = (colour) => ({ ...IN_CONFIG_MAP, values: { colour } });
  await (await TestRelease.create(world, { namespace, name: 'web' }, spec('crimson'))).deployed(1);
  const { stdout } = await world.belay('diff', '-f', fileOf(world, releaseManifest(namespace, spec('teal'))));
  expect(stdout).toContain('-colour: crimson\n+colour: teal\n+teal: (hidden)\n');
  expect(leaksIn(stdout)).toEqual([]);
});
