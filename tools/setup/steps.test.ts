import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test, vi } from 'vitest';
import { scratchWorkspace } from './scratch';

const copy = ['tools/build', 'tools/setup', 'tsconfig.base.json'];

/** Runs the demo's set-up with stand-ins for npm, the programs and the demo. Each logs its turn. */
function demo({ npm = '', programs = '', installed = true }) {
  const cwd = scratchWorkspace({
    copy,
    link: installed ? ['node_modules'] : [],
    files: {
      'bin/npm': `#!/bin/sh\necho "npm $1" >> turns\n${npm}`,
      'libs/programs/src/index.ts': `import { appendFileSync } from 'node:fs';
        export async function ensurePrograms() { appendFileSync('turns', 'programs\\n'); ${programs} }`,
      'tools/demo/src/main.ts': `import { appendFileSync } from 'node:fs';
        appendFileSync('turns', 'demo\\n');`,
    },
  });
  const env = { PATH: `${cwd}/bin:${process.env.PATH}`, MODULES: join(import.meta.dirname, '../../node_modules') };
  const running = execa(process.execPath, ['tools/setup/demo.mjs'], { cwd, env, reject: false });
  const turns = () => (existsSync(`${cwd}/turns`) ? readFileSync(`${cwd}/turns`, 'utf8').trim().split('\n') : []);
  return { running, turns };
}

describe('set-up', () => {
  test('on a fresh clone it installs, builds and finds the programs, in that order', async () => {
    const { running, turns } = demo({ installed: false, npm: '[ "$1" != ci ] || ln -s "$MODULES" node_modules' });
    expect(await running).toMatchObject({ exitCode: 0 });
    expect(turns()).toEqual(['npm ci', 'npm run', 'programs', 'demo']);
  });

  test('a failed build stops it, and is shown', async () => {
    const { running, turns } = demo({ npm: 'echo "main.ts: syntax error"; exit 1' });
    expect(await running).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('main.ts: syntax error') });
    expect(turns()).toEqual(['npm run']);
  });

  test('a missing program stops it with the message and no stack trace', async () => {
    const { running, turns } = demo({ programs: 'throw new Error("Install etcd.")' });
    expect(await running).toMatchObject({ exitCode: 1, stderr: 'Building (npm run build)\nInstall etcd.' });
    expect(turns()).not.toContain('demo');
  });

  test.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ] as const)('%s ends what npm started, waits for it, and exits %i', async (signal, exitCode) => {
    const npm = `(trap 'echo stopped >> turns; exit' TERM; echo started >> turns; while [ -e turns ]; do sleep 0.1 || :; done) & wait`;
    const { running, turns } = demo({ npm });
    await vi.waitFor(() => expect(turns()).toContain('started'), { timeout: 30_000 });
    running.kill(signal);
    expect(await running).toMatchObject({ exitCode, stderr: 'Building (npm run build)' });
    expect(turns()).toEqual(['npm run', 'started', 'stopped']);
  });
});

test('a TypeScript tool gets its arguments, its own import.meta and its exit status', async () => {
  const tool = `const args: string[] = process.argv.slice(2);
    console.log(JSON.stringify([args, import.meta.dirname, import.meta.url]));
    process.exitCode = 3;`;
  const cwd = scratchWorkspace({ copy, link: ['node_modules'], files: { 'src/tool.ts': tool } });
  const result = await execa(process.execPath, ['tools/build/run.mjs', 'src/tool.ts', '--name', 'a b'], {
    cwd,
    reject: false,
  });
  expect(JSON.parse(result.stdout)).toEqual([['--name', 'a b'], `${cwd}/src`, `file://${cwd}/src/tool.ts`]);
  expect(result.exitCode).toBe(3);
});
