import { once } from 'node:events';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ChartStore, readChart, satisfies, type RepositoryChart } from '@belay/charts';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { packageChart, startRegistry, type Registry } from '../harness';

const programs = await ensurePrograms(['helm3', 'helm4']);
const root = await mkdtemp(join(tmpdir(), 'belay-charts-'));
const login = { username: 'ann', password: 'correct horse' };
const files = createServer((request, response) => {
  readFile(join(root, decodeURIComponent(request.url!))).then(
    (content) => response.end(content),
    () => response.writeHead(404).end(),
  );
});
let filesUrl: string;
let open: Registry;
let locked: Registry;

beforeAll(async () => {
  await once(files.listen(0, '127.0.0.1'), 'listening');
  filesUrl = `http://127.0.0.1:${(files.address() as AddressInfo).port}`;
  open = await startRegistry({ dir: join(root, 'open') });
  locked = await startRegistry({ dir: join(root, 'locked'), auth: login });
});

afterAll(async () => {
  files.close().closeAllConnections();
  await Promise.all([open?.stop(), locked?.stop()]);
  await rm(root, { recursive: true });
});

function openStore() {
  const store = new ChartStore();
  onTestFinished(() => store.close());
  return async (ref: RepositoryChart) =>
    (
      await store.resolve(
        { plainHttp: true, ...ref },
        { namespace: 'shop', isTrusted: false, notBefore: Date.now() + 1 },
      )
    ).chart;
}

describe.each(['helm3', 'helm4'] as const)('with %s', (program) => {
  const cwd = join(root, program);
  const env = { HOME: cwd, KUBECONFIG: join(cwd, 'no-cluster'), PATH: process.env['PATH'] };
  const helm = (...args: string[]) => execa(programs[program], args, { cwd, env, extendEnv: false });
  const push = (registry: Registry, file: string, ...args: string[]) =>
    helm('push', file, `oci://${registry.host}/${program}`, '--plain-http', ...args);
  const VERSIONS = ['1.0.0', '1.1.0+build.7', '2.0.0-rc.1'];

  beforeAll(async () => {
    await mkdir(cwd);
    await helm('create', 'web');
    for (const version of VERSIONS) {
      await helm('package', 'web', '--version', version, '--destination', 'repo');
      await push(open, `repo/web-${version}.tgz`);
    }
    await helm('repo', 'index', 'repo');
  });

  test('a chart that helm packaged has one digest, from a file, a repository and a registry', async () => {
    const get = openStore();
    for (const [version, expected] of [
      ['1.0.0', '1.0.0'],
      ['1.x', '1.1.0+build.7'],
      ['1.1.0+build.7', '1.1.0+build.7'],
      ['>=1.0.0-0', '2.0.0-rc.1'],
    ]) {
      const archive = await readFile(join(cwd, `repo/web-${expected}.tgz`));
      const { digest } = await readChart(archive);
      for (const repository of [`${filesUrl}/${program}/repo`, `oci://${open.host}/${program}`]) {
        const chart = await get({ repository, name: 'web', version });
        expect(chart).toMatchObject({ name: 'web', version: expected, appVersion: '1.16.0', digest });
        expect(await chart.archive()).toEqual(archive);
      }
    }
  });

  test('an index in JSON with absolute URLs is read', async () => {
    await helm('package', 'web', '--destination', 'json');
    await helm('repo', 'index', 'json', '--json', '--url', `${filesUrl}/${program}/json`);
    const chart = await openStore()({ repository: `${filesUrl}/${program}/json/`, name: 'web', version: '*' });
    expect(chart.version).toBe('0.1.0');
  });

  test('a tag that is pushed again changes the digest only if the content changed', async () => {
    const get = openStore();
    const republish = async (...args: string[]) => {
      await helm('package', 'web', '--version', '0.5.0', ...args);
      await push(open, 'web-0.5.0.tgz');
      return (await get({ repository: `oci://${open.host}/${program}`, name: 'web', version: '0.5.0' })).digest;
    };
    const first = await republish();
    await writeFile(join(cwd, 'web/values.yaml'), await readFile(join(cwd, 'web/values.yaml')));
    expect(await republish()).toBe(first);
    expect(await republish('--app-version', '2')).not.toBe(first);
  });

  test('a private registry serves the right password and nobody else', async () => {
    const config = JSON.stringify({ auths: { [locked.host]: { auth: btoa(`${login.username}:${login.password}`) } } });
    await writeFile(join(cwd, 'config.json'), config);
    await push(locked, 'repo/web-1.0.0.tgz', '--registry-config', 'config.json');
    const get = openStore();
    const getWith = (data?: Record<string, string>) =>
      get({
        repository: `oci://${locked.host}/${program}`,
        name: 'web',
        version: '1.x',
        credentials: data && {
          scope: 'shop/login',
          data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value)])),
        },
      });

    expect((await getWith(login)).version).toBe('1.0.0');
    expect((await getWith({ '.dockerconfigjson': config })).version).toBe('1.0.0');
    await expect(getWith()).rejects.toThrow('name a Secret with credentials');
    await expect(getWith({ ...login, password: 'guess' })).rejects.toThrow(
      'Check the credentials in Secret shop/login',
    );
  });

  test('a missing chart, a missing version and a forgotten plainHttp are each explained', async () => {
    const get = openStore();
    const ref = { repository: `oci://${open.host}/${program}`, name: 'web', version: '*' };
    await expect(get({ ...ref, name: 'wbe' })).rejects.toThrow(`There is no chart at ${ref.repository}/wbe.`);
    await expect(get({ ...ref, version: '9.0.0' })).rejects.toThrow(
      `There is no chart at ${ref.repository}/web:9.0.0.`,
    );
    await expect(get({ ...ref, version: '9.x' })).rejects.toThrow('The newest is 1.1.0.');
    await expect(get({ ...ref, plainHttp: false })).rejects.toThrow('spec.chart.plainHttp');
  });

  test('a range includes exactly the versions that it does for helm', async () => {
    const numbers = ['0.0.0', '0.0.1', '0.1.0', '0.1.2', '0.2.1', '1.0.0', '1.0.1', '1.1.0', '1.1.1', '1.2.0', '2.0.0'];
    const versions = [
      ...numbers,
      '0.0.0-rc',
      '1.0.0-1',
      '1.1.0-rc',
      '1.1.1-rc.2',
      '2.0.0-rc',
      'v1.1.1+b',
      '1.2',
      '01.2.1',
    ];
    const operators = ['', '=', '!=', '>', '<', '>=', '=>', '<=', '=<', '~', '~>', '^'];
    const bounds = '* 0 0.0 0.0.0 0.0.1 0.1 0.1.0 1 v1.x 1.X.1 1.1 1.1.* 1.1.0 1.1.1+a x-0 1-0 1.1-rc 1.1.0-rc'.split(
      ' ',
    );
    const single = operators.flatMap((operator) => bounds.map((bound) => operator + bound));
    const bound = fc.constantFrom(...bounds);
    const term = fc
      .tuple(fc.constantFrom(...operators), fc.constantFrom('', ' '), bound)
      .map((parts) => parts.join(''));
    const first = fc.oneof(
      term,
      fc.tuple(bound, bound).map((ends) => ends.join(' - ')),
    );
    const separator = fc.constantFrom(' ', ',', ', ', ' , ', ' || ');
    const compound = fc.tuple(first, separator, term, separator, term);
    const runs = Number(process.env['BELAY_TEST_RUNS'] ?? 200);
    const written = compound.map((parts) => parts.join(''));
    const damaged = fc
      .tuple(written, fc.nat(30), fc.nat(2), fc.constantFrom('', ...'0 9.-+,|xv*<=~^'))
      .map(([text, at, cut, piece]) => text.slice(0, at) + piece + text.slice(at + cut));
    // One range that helm cannot parse would fail its whole run, as it should if Belay takes that range.
    const taken = fc.sample(damaged, runs).filter((range) => versions.some((version) => satisfies(version, range)));
    const ranges = [...single, ...fc.sample(written, runs), ...taken];

    // semverCompare is the library that helm resolves versions with, and one run can ask it everything.
    const template = `included:{{ range $range := .Values.ranges }}
- "{{ range $.Values.versions }}{{ if semverCompare $range . }}{{ . }} {{ end }}{{ end }}"{{ end }}`;
    const oracle = await packageChart({
      files: { 'values.yaml': JSON.stringify({ ranges, versions }), 'templates/included.yaml': template },
    });
    await writeFile(join(cwd, 'oracle.tgz'), oracle.archive);
    const { stdout } = await helm('template', 'oracle.tgz');
    const expected = [...stdout.matchAll(/^- "(.*)"$/gm)].map(([, included], index) => [ranges[index], included]);

    const included = (range: string) => versions.filter((version) => satisfies(version, range));
    expect(
      ranges.map((range) => [
        range,
        included(range)
          .map((version) => `${version} `)
          .join(''),
      ]),
    ).toEqual(expected);
  });
});
