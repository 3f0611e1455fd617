import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleOf, ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { afterAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { APPS_DIR, runCli } from '../harness/bundles';

const { helm3, helm4 } = await ensurePrograms(['helm3', 'helm4']);
const dir = mkdtempSync(join(tmpdir(), 'belay manifests, "odd" '));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const BROKEN_KUBECONFIG = join(dir, 'kubeconfig');
writeFileSync(BROKEN_KUBECONFIG, '{ not a kubeconfig');

async function manifests(args: string[], { helm = helm4, input = '' } = {}) {
  const TMPDIR = mkdtempSync(join(dir, 'tmp-'));
  const env = { BELAY_HELM: helm, KUBECONFIG: BROKEN_KUBECONFIG, TMPDIR };
  const result = await runCli(['manifests', ...args], { env, input });
  expect(readdirSync(TMPDIR)).toEqual([]);
  return result;
}

test('with no arguments it prints the Namespace first, and says what is a placeholder on stderr', async () => {
  const { exitCode, stdout, stderr } = await manifests([]);
  expect(exitCode).toBe(0);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  expect(objects[0]).toEqual({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'belay-system' } });
  expect(objects.filter((object) => !object?.kind)).toEqual([]);
  expect(stdout).toMatch(/image: "localhost\/belay:\d/);
  expect(stderr).toMatch(/placeholder.*belay manifests --image IMAGE\n.*new NATS password.*existingSecret\.$/);
});

test("with values from a file, stdin and flags it prints what helm makes of the checkout's chart", async () => {
  const file = join(dir, 'values.yaml');
  writeFileSync(file, 'nats: { bundled: { existingSecret: mine } }\nappDefaults: { replicas: 7 }');
  const input = 'appDefaults: { replicas: 3 }';
  const flags = ['-n', 'platform', '-f', file, '-f', '-', '--set', 'settings.flux=observe'];
  flags.push('--set-string', 'commonLabels.team=42', '--set-json', 'image.pullSecrets=["pull"]');
  const ours = await manifests([...flags, '--image', 'r.example:5000/belay:1', '--no-create-namespace'], {
    helm: helm3,
    input,
  });

  const image = ['--set-string', 'image.repository=r.example:5000/belay,image.tag=1'];
  const helmFlags = flags.map((flag) => (flag === file ? `"${file.replaceAll('"', '""')}"` : flag));
  const theirs = await execa(helm3, ['template', 'belay', 'deploy/chart', ...helmFlags, ...image], {
    input,
    env: { KUBECONFIG: '/dev/null' },
  });
  expect([ours.stderr, ours.stdout]).toEqual(['', theirs.stdout.trimEnd()]);
  expect(ours.stdout).toContain('replicas: 3');
});

test('--show-values prints the defaults of the chart', async () => {
  expect(`${(await manifests(['--show-values'])).stdout}\n`).toBe(readFileSync('deploy/chart/values.yaml', 'utf8'));
});

test.each([
  [
    ['--set', 'apps.ownership.enabled=false'],
    '',
    /^error: These values cannot work:\n- apps\.\S+ needs apps\.ownership/,
  ],
  [['--set', 'replicas=2'], '', /^error: These values do not fit the chart:\n- .*replicas/],
  [['-f', '-'], 'a: [', /^error: failed to parse stdin: /],
  [['-f', 'missing.yaml'], '', /^error: Cannot read the values in missing.yaml: there is no such file\.$/],
])('%j is refused with the reason, and no YAML', async (args, input, message) => {
  const { exitCode, stdout, stderr } = await manifests(args, { input });
  expect({ exitCode, stdout, stderr }).toEqual({ exitCode: 1, stdout: '', stderr: expect.stringMatching(message) });
  expect(stderr).not.toMatch(/--debug|belay-manifests-/);
});

test('output that cannot be written is a failure with one line, not a stack trace', async () => {
  const readOnly = 'exec "$0" manifests --show-values 1</dev/null';
  const { exitCode, stderr } = await execa('sh', ['-c', readOnly, bundleOf(APPS_DIR, 'cli')], { reject: false });
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/^error: Cannot write the output: .*$/)]);
});
