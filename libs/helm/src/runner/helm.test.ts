// What the process is given and how it is ended, seen from a script in helm's place.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { open, readlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { silentLog } from '@belay/k8s';
import { sourceOf } from '@belay/values';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Helm } from './helm';

vi.mock('node:fs/promises', { spy: true });

const PATIENT = { timeout: 50_000 };
const STOPPED = new Error('stopped');
const kubeconfig = JSON.stringify({
  'current-context': 'a',
  contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
  clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1' } }],
  users: [{ name: 'a', user: { token: 'the-token' } }],
});
const target = { release: { namespace: 'shop', name: 'web' }, kubeconfig, signal: new AbortController().signal };
const chart = gzipSync(Buffer.alloc(1024));
const options = { mode: 'upgrade', revision: 2, chart, values: [sourceOf({ password: 'the-password' })] } as const;
const PRINT_RELEASE = `echo '{"version": 1, "info": {"status": "pending-upgrade"}}'`;

let dir: string;
const seen = (name: string) => readFileSync(join(dir, name), 'utf8');

beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'belay-test-runner-'));
  mkdirSync(join(dir, 'tmp'));
  vi.stubEnv('TMPDIR', join(dir, 'tmp'));
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.mocked(readlink).mockReset();
  vi.mocked(open).mockReset();
  rmSync(dir, { recursive: true });
});

function script(body: string, version = 'v3.19.0+gabcdef') {
  const text = `#!/bin/sh\ncd '${dir}'\necho "$1" >> runs\n[ "$1" = version ] && exec echo ${version}\ntrue\n${body}\n`;
  writeFileSync(join(dir, 'helm'), text, { mode: 0o755 });
}

function fake(body: string, version?: string, onRun = vi.fn()) {
  script(body, version);
  return Helm.open({ binary: join(dir, 'helm'), log: silentLog, onRun });
}

const READ_FILES = `
  echo "$@" > args; find tmp -type f > files
  for arg; do case $arg in --kubeconfig=* | --values=*) cat "\${arg#*=}";; esac; done > contents; gzip -d < "$arg" | wc -c | tr -d " " >> contents`;
const CONTENTS = `${kubeconfig}{"password": "the-password"}\n1024\n`;

test('opening starts no process, and the version is asked once', async () => {
  const onRun = vi.fn();
  const helm = await fake('[ "$1" = upgrade ]', undefined, onRun);
  expect(existsSync(join(dir, 'runs'))).toBe(false);
  await helm.render(target, options);
  await helm.render(target, { ...options, mode: 'install' });
  expect(seen('runs')).toBe('version\nupgrade\ninstall\n');
  expect(onRun.mock.calls.flat()).toEqual([
    { command: 'upgrade', ok: true, seconds: expect.any(Number) },
    { command: 'install', ok: false, seconds: expect.any(Number) },
  ]);
});

test.each([
  ['no-such-helm', 'is not on PATH. Set BELAY_HELM'],
  ['/', 'is not an executable. Set BELAY_HELM'],
])('opening %s says what to set', async (binary, message) => {
  await expect(Helm.open({ binary, log: silentLog })).rejects.toThrow(message);
});

test('a Helm before 3.17 is refused, until it is replaced', async () => {
  const helm = await fake('', 'v3.16.4');
  expect(await helm.render(target, options)).toMatchObject({ message: expect.stringContaining('is Helm 3.16.4. Set') });
  script(PRINT_RELEASE, 'v3.17.0');
  expect(await helm.render(target, options)).toMatchObject({ ok: true, release: { version: 2 } });
  expect(seen('runs')).toBe('version\nversion\nupgrade\n');
});

test('credentials, values and chart are not in the arguments and, with /proc, in no directory', async () => {
  await (await fake(READ_FILES)).render(target, options);
  expect(seen('contents')).toBe(CONTENTS);
  expect(seen('args')).not.toContain('the-');
  expect(seen('files') === '').toBe(existsSync('/proc/self/fd'));
  expect(readdirSync(join(dir, 'tmp'))).toEqual([]);
});

test('without /proc they are private files that go with the run, and messages name them plainly', async () => {
  vi.mocked(readlink).mockRejectedValue(new Error('ENOENT'));
  const helm = await fake(`${READ_FILES}; find tmp -type f -perm 600 > files; echo "Error: bad $arg" >&2; exit 1`);
  expect(await helm.render(target, options)).toMatchObject({ message: 'bad chart.tgz' });
  expect(seen('contents')).toBe(CONTENTS);
  expect(seen('files').trim().split('\n')).toHaveLength(4);
  expect(readdirSync(join(dir, 'tmp'))).toEqual([]);
});

test('nothing that could change its server or its identity is inherited', async () => {
  const names = ['KUBECONFIG', 'KUBERNETES_SERVICE_HOST', 'KUBERNETES_MASTER', 'HELM_KUBEASUSER', 'HELM_DRIVER'];
  for (const name of names) vi.stubEnv(name, 'inherited');
  await (await fake('env > env')).render(target, options);
  expect(seen('env')).not.toContain('=inherited');
  expect(seen('env')).toContain('HELM_DRIVER=memory');
});

test.each([
  ['an empty kubeconfig', { kubeconfig: '' }, {}, 'names no server'],
  ['a kubeconfig with no server', { kubeconfig: kubeconfig.replace('server', 'other') }, {}, 'names no server'],
  ['no namespace', { release: { name: 'web' } }, {}, 'without its namespace'],
  ['a chart whose schemas cannot be checked', {}, { chart: Buffer.from('no archive') }, 'not a gzipped tar'],
])('%s runs nothing', async (_case, inTarget, inOptions, message) => {
  const helm = await fake('touch ran');
  const result = await helm.render({ ...target, ...inTarget }, { ...options, ...inOptions });
  expect(result).toMatchObject({ ok: false, message: expect.stringContaining(message) });
  expect(existsSync(join(dir, 'ran'))).toBe(false);
});

test('an abort that came first runs nothing', async () => {
  const helm = await fake('touch ran');
  await expect(helm.render({ ...target, signal: AbortSignal.abort(STOPPED) }, options)).rejects.toBe(STOPPED);
  expect(existsSync(join(dir, 'ran'))).toBe(false);
});

test('an abort while its files are being written runs nothing', async () => {
  const abort = new AbortController();
  vi.mocked(readlink).mockImplementation(async () => (abort.abort(STOPPED), 'none'));
  const helm = await fake('');
  await expect(helm.render({ ...target, signal: abort.signal }, options)).rejects.toBe(STOPPED);
  expect(seen('runs')).toBe('version\n');
});

test('it leads its own process group, and an abort kills it though it ignores SIGTERM', async () => {
  const abort = new AbortController();
  const helm = await fake("trap '' TERM; echo $$ > pid; exec sleep 100");
  const run = helm.render({ ...target, signal: abort.signal }, options);
  await expect.poll(() => seen('pid'), PATIENT).toMatch(/\d\n/);
  const group = -Number(seen('pid'));
  expect(process.kill(group, 0)).toBe(true);

  abort.abort(STOPPED);
  await expect(run).rejects.toBe(STOPPED);
  expect(() => process.kill(group, 0)).toThrow('ESRCH');
});

test.each([
  ['kill -9 $$', 'helm was killed, perhaps for lack of memory', 'HelmFailed'],
  ['echo "panic: the-password" >&2; exit 2', 'helm ended with exit status 2 and gave no reason', 'HelmFailed'],
  ['yes noise | head -n 1000000 >&2; echo "Error: at last" >&2; exit 1', 'at last', 'RenderFailed'],
  [`echo '{"the-password": 1}'`, "helm's output cannot be read: it is not a Helm release", 'RenderFailed'],
])('%s is explained', async (body, message, type) => {
  expect(await (await fake(body)).render(target, options)).toEqual({ ok: false, message, cause: { type } });
});

test("the proxy variables are inherited, and never count for the Pod's own API server", async () => {
  vi.stubEnv('KUBERNETES_SERVICE_HOST', '192.0.2.1');
  vi.stubEnv('KUBERNETES_SERVICE_PORT', '443');
  vi.stubEnv('NO_PROXY', '');
  vi.stubEnv('HTTPS_PROXY', '127.0.0.1:1');
  vi.stubEnv('no_proxy', '10.0.0.0/8');
  await (await fake('env > env')).render(target, options);
  expect(seen('env').split('\n')).toEqual(
    expect.arrayContaining(['HTTPS_PROXY=127.0.0.1:1', 'NO_PROXY=10.0.0.0/8,192.0.2.1:443']),
  );
});

test('output without end is cut off', async () => {
  expect(await (await fake('exec yes')).render(target, options)).toMatchObject({
    message: expect.stringContaining('renders more than 64 MiB'),
    cause: { type: 'RenderLimit' },
  });
});

test('a credential plugin that ran out of memory is worth another try, and its error stays', async () => {
  const helm = await fake('echo MemoryError >&2; echo "Error: exec plugin failed" >&2; exit 1');
  expect(await helm.render(target, options)).toMatchObject({ message: 'exec plugin failed', mayNeedMemory: true });
});

test('a full temporary folder is named, and is no failure of the render', async () => {
  const { open: reallyOpen } = await vi.importActual<typeof import('node:fs/promises')>('node:fs/promises');
  vi.mocked(open).mockImplementation(async (path) => (writeFileSync(path, ''), reallyOpen('/dev/full', 'r+')));
  const helm = await fake(PRINT_RELEASE);
  await expect(helm.render(target, options)).rejects.toThrow(`the temporary folder ${dir}/tmp is full (ENOSPC)`);
});
