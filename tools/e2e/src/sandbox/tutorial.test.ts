import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { runCli, untilPrinted } from '../harness';

test('the tutorial works as it is written', async () => {
  const [start, ...steps] = readFileSync('docs/tutorial.md', 'utf8').match(/(?<=```sh\n).*?(?=```)/gs)!;
  // `npm run check:package` tries the line before it, which installs the CLI.
  expect(start).toMatch(/\nbelay dev\n$/);

  const dir = mkdtempSync(join(tmpdir(), 'belay-tutorial-'));
  const bin = join(dir, 'bin');
  mkdirSync(bin);
  const { helm, kubectl } = await ensurePrograms(['helm', 'kubectl']);
  for (const [name, path] of Object.entries({ helm, kubectl })) symlinkSync(path, join(bin, name));
  const launcher = `#!/bin/sh\nexec "${process.execPath}" "${resolve('dist/apps/cli/main.mjs')}" "$@"\n`;
  writeFileSync(join(bin, 'belay'), launcher, { mode: 0o755 });

  // These say where the programs are cached.
  const { HOME, XDG_CACHE_HOME, BELAY_CACHE_DIR } = process.env;
  const dev = runCli(['dev', '--dir', join(dir, '.belay')], { env: { HOME, XDG_CACHE_HOME, BELAY_CACHE_DIR } });
  onTestFinished(async () => {
    dev.kill('SIGINT');
    await dev;
    rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
  });
  await untilPrinted(dev, 'ready');

  const env = { PATH: `${bin}:/usr/bin:/bin`, HOME: dir, BELAY_HELM: helm };
  const script = [...steps, 'helm list --short; kubectl get deployments -o name'].join('echo "=== step"\n');
  const { stdout } = await execa('bash', ['-euo', 'pipefail', '-c', script], { cwd: dir, env, extendEnv: false });
  const [, deployed, diff, approved, rolledBack, , queued, renamed, , left] = stdout.split('=== step');
  expect(deployed).toMatch(/web\s+default\s+1\s.*deployed/);
  expect(diff).toContain('+replicas: 3');
  expect(approved).toContain('AwaitingApproval');
  expect(rolledBack).toMatch(/^3 +deployed .*Rollback to 1/m);
  expect(queued).toMatch(/storefront\s+OwnershipConflict/);
  expect(renamed).toMatch(/web\s+2\/2/);
  expect(left.trim()).toBe('');
}, 300_000);
