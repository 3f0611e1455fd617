import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';

test(
  'the demo passes its own checks, shows a migration outlive a crash, and leaves nothing behind',
  { timeout: 300_000 },
  async () => {
    const TMPDIR = mkdtempSync(join(tmpdir(), 'belay-test-'));
    onTestFinished(() => rmSync(TMPDIR, { recursive: true, force: true }));

    const { stdout } = await execa('node', ['tools/build/run.mjs', 'tools/demo/src/main.ts'], { env: { TMPDIR } });

    const migration = stdout.slice(stdout.indexOf('A crash during a migration'));
    const [before, after] = [...migration.matchAll(/^ +migrate +(\S+) +(\S+)$/gm)].map((row) => row.slice(1));
    expect(before).toEqual([expect.stringMatching(/^[0-9a-f-]{36}$/), '<none>']);
    expect(after).toEqual([before[0], '1']);
    expect(migration).toMatch(/SIGKILL[^]*✓ revision 5 is left pending-upgrade[^]*✓ the same revision 5 is deployed/);
    expect(stdout).toMatch(/\$ belay diff web[^]*\+replicas: 5[^]*is approved[^]*\$ belay rollback web[^]*on-request/);
    expect(stdout).toMatch(
      /\$ belay status releaseset\/web\n +ReleaseSet shop\/web: Halted[^]*\(others\) +main +no +Deployed +1 /,
    );
    expect(stdout).toContain('Every check passed.');
    expect(readdirSync(TMPDIR)).toEqual([]);
    expect((await execa('ps', ['-A', '-o', 'args='])).stdout).not.toContain(TMPDIR);
  },
);
