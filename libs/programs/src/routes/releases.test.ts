import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ALL_PROGRAMS, catalog, recipesFor } from '../catalog';
import { toPlatform } from '../downloads';
import { FakeMachine } from '../fake-machine';
import { findChecksum } from './releases';

const platform = toPlatform(process.platform, process.arch)!;
const sha256 = (data: Buffer | string) => createHash('sha256').update(data).digest('hex');

/** Publishes a program on a loopback mirror. A test can then replace either of the two `files`. */
async function publish(program: 'kubectl' | 'flux' | 'helm3') {
  const machine = new FakeMachine();
  const recipe = catalog[program];
  const { url, checksums, member } = recipe.release(platform, recipe.pin)!;
  const answer = { kubectl: 'Client Version: v', flux: 'flux version ', helm3: 'v' }[program] + recipe.pin;
  const file = machine.script(`release/${member ?? program}`, `echo "${answer}"`);
  const body = member
    ? execFileSync('tar', ['-czf', '-', '-C', join(machine.root, 'release'), member])
    : readFileSync(file);
  const files: Record<string, Buffer | string | ((response: ServerResponse) => void) | undefined> = {
    [url]: body,
    [checksums]: member ? `${sha256('other')}  other.tar.gz\n${sha256(body)}  ${basename(url)}\n` : sha256(body),
  };
  const server = createServer((request, response) => {
    const file = files[request.url!.replace('/mirror/', 'https://')];
    if (typeof file === 'function') file(response);
    else response.writeHead(file ? 200 : 404).end(file);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  machine.script('bin/tar', 'exec tar "$@"');
  machine.env.BELAY_RELEASE_MIRROR = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mirror/`;
  delete machine.env.BELAY_INSTALL_FROM;
  return { machine, files, url, checksums, body, answer };
}

test.each(['kubectl', 'flux', 'helm3'] as const)(
  'with no package manager, %s comes from its makers',
  async (program) => {
    const { machine, answer } = await publish(program);
    const path = (await machine.ensure([program]))[program];
    expect(path.startsWith(machine.cache)).toBe(true);
    expect(execFileSync(path, { env: machine.env, encoding: 'utf8' })).toBe(`${answer}\n`);
  },
);

test('a redirect is followed', async () => {
  const { machine, files, url, body } = await publish('flux');
  files[url] = (response) => response.writeHead(302, { location: '/mirror/assets' }).end();
  files['https://assets'] = body;
  await machine.ensure(['flux']);
  expect(machine.cached()).toEqual(['flux-2.8.8']);
});

test.each<[string, (release: Awaited<ReturnType<typeof publish>>) => unknown, RegExp]>([
  [
    'does not match its checksum',
    (r) => (r.files[r.url] = Buffer.concat([r.body, Buffer.alloc(512)])),
    /has SHA-256 \w+, but the published one is/,
  ],
  ['has no checksum file', (r) => delete r.files[r.checksums], /cannot download \S+checksums\.txt: HTTP 404/],
  ['is not in the checksum file', (r) => (r.files[r.checksums] = '<html>Sign in</html>'), /has no SHA-256 for flux_/],
  ['is not there', (r) => delete r.files[r.url], /cannot download \S+tar\.gz: HTTP 404/],
  [
    'is cut off',
    (r) => (r.files[r.url] = (response) => response.write('half', () => response.destroy())),
    /cannot download \S+tar\.gz: other side closed/,
  ],
])('a download that %s is not unpacked, run or cached', async (_, spoil, message) => {
  const release = await publish('flux');
  spoil(release);
  await expect(release.machine.ensure(['flux'])).rejects.toThrow(message);
  expect(release.machine.calls()).toEqual([]);
  expect(release.machine.cached()).toEqual([]);
});

test('a corrupt archive is refused even if its checksum matches', async () => {
  const { machine, files, url, checksums } = await publish('flux');
  Object.assign(files, { [url]: 'no archive', [checksums]: sha256('no archive') });
  await expect(machine.ensure(['flux'])).rejects.toThrow("its makers' releases: tar failed");
  expect(machine.cached()).toEqual([]);
});

test('a stalled download can be aborted', async () => {
  const { machine, files, url } = await publish('kubectl');
  const abort = new AbortController();
  files[url] = (response) => response.write('half', () => abort.abort(new Error('interrupted')));
  await expect(machine.ensure(['kubectl'], abort.signal)).rejects.toThrow(/^interrupted$/);
  expect(machine.cached()).toEqual([]);
});

const digest = sha256('');
test.each([
  [`${digest}\n`, digest],
  [`${digest.toUpperCase()} *a.tgz\r\n`, digest],
  [`${digest}  ./release/a.tgz`, digest],
  [`${digest}  a.tgz.sbom`, undefined],
  [`${digest}\n${digest}`, undefined],
  [`${digest.slice(1)}  a.tgz`, undefined],
])('the checksum of a.tgz in %j is %s', (text, expected) => {
  expect(findChecksum(text, 'a.tgz')).toBe(expected);
});

test.each([
  ['linux', 'x64', 'amd64', []],
  ['linux', 'arm64', 'arm64', []],
  ['darwin', 'x64', 'amd64', ['kube-apiserver', 'kube-controller-manager', 'registry']],
  ['darwin', 'arm64', 'arm64', ['kube-apiserver', 'kube-controller-manager', 'registry']],
])('on %s %s the download is for %s, and there is none of %j', (os, cpu, arch, lacking) => {
  const downloads = ALL_PROGRAMS.map((program) => {
    const [recipe] = recipesFor(program);
    return { program, url: recipe.release(toPlatform(os, cpu)!, recipe.pin)?.url };
  });
  expect(downloads.filter(({ url }) => !url).map(({ program }) => program)).toEqual(lacking);
  for (const { url } of downloads.filter(({ url }) => url)) expect(url).toMatch(new RegExp(`^https://.*${os}.${arch}`));
});

test('other platforms have no downloads', () => {
  expect([toPlatform('win32', 'x64'), toPlatform('linux', 's390x')]).toEqual([undefined, undefined]);
});
