import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { recipesFor } from '@belay/programs';
import { execa } from 'execa';
import semver from 'semver';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readDockerfile } from './dockerfile';
import { environmentOf, ofKind, render, ROOT } from './render';

// These tests follow the Dockerfile's own instructions, in folders. `npm run check:image` builds and runs the image.

const dir = mkdtempSync(join(tmpdir(), 'belay-image-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const instructions = readDockerfile();
const texts = (stage, word) =>
  instructions.filter((one) => one.stage === stage && one.word === word).map((one) => one.text);
const ARGS = Object.fromEntries(texts('programs', 'ARG').map((text) => text.split('=')));
const sha256 = (data) => createHash('sha256').update(data).digest('hex');

let deployments;
beforeAll(async () => void (deployments = ofKind(await render(), 'Deployment')));

test('the context holds what is copied from it, and nothing else', () => {
  const copied = instructions
    .filter(({ word, text }) => word === 'COPY' && !text.startsWith('--from'))
    .flatMap(({ text }) => text.split(' ').slice(0, -1));
  const patterns = readFileSync(join(ROOT, '.dockerignore'), 'utf8').match(/^[^#\n].*/gm);
  expect(patterns[0]).toBe('*');
  expect(patterns.filter((line) => line.startsWith('!')).sort()).toEqual(copied.map((path) => `!${path}`).sort());
  expect(copied.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test('every image is named with its registry, without which CRI-O and buildah refuse it', async () => {
  const [nats] = ofKind(await render(), 'StatefulSet')[0].spec.template.spec.containers;
  const bases = texts(undefined, 'ARG').map((text) => text.split('=')[1]);
  expect([nats.image, ...bases].map((image) => image.split('/')[0])).toEqual(Array(4).fill('docker.io'));
  expect(instructions.filter(({ word, text }) => word === 'FROM' && !/\$[A-Z]+_IMAGE\b/.test(text))).toEqual([]);
});

test("it runs Node 24 as the chart's user, whose home is the one folder that it can write to", () => {
  expect(texts('node', 'FROM')).toEqual(['$NODE_IMAGE AS node']);
  expect(texts(undefined, 'ARG')).toContainEqual(expect.stringMatching(/^NODE_IMAGE=.*\/node:24-/));
  for (const deployment of deployments) {
    const { securityContext, containers } = deployment.spec.template.spec;
    expect(texts(undefined, 'USER')).toEqual([`${securityContext.runAsUser}:${securityContext.runAsGroup}`]);
    expect(texts(undefined, 'ENV')).toEqual([`HOME=${environmentOf(deployment).HOME}`]);
    expect(containers[0].volumeMounts).toContainEqual({ name: 'scratch', mountPath: environmentOf(deployment).HOME });
  }
});

test("built from only what it copies, its entry point starts each app with its Deployment's arguments", async () => {
  const source = join(dir, 'bundles', texts('bundles', 'WORKDIR')[0]);
  for (const text of texts('bundles', 'COPY')) {
    const paths = text.split(' ');
    const target = paths.pop();
    for (const path of paths) {
      cpSync(join(ROOT, path), join(source, target, target.endsWith('/') ? basename(path) : ''), { recursive: true });
    }
  }
  const [install, build] = texts('bundles', 'RUN');
  expect(install).toMatch(/^npm ci /);
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  await execa('sh', ['-c', build], { cwd: source });

  const image = join(dir, 'image');
  const [, from, to] = texts(undefined, 'COPY')
    .find((text) => text.startsWith('--from=bundles'))
    .split(' ');
  cpSync(join(dir, 'bundles', from), join(image, to), { recursive: true });
  const [init, dashes, node, script] = JSON.parse(texts(undefined, 'ENTRYPOINT')[0]);
  expect([init, dashes, node]).toEqual(['tini', '--', 'node']);
  const run = (args, env = {}) =>
    execa(process.execPath, [join(image, script), ...args], { cwd: image, env, extendEnv: false, reject: false });

  expect(await run(['--version'])).toMatchObject({ exitCode: 0 });
  for (const deployment of deployments) {
    const [{ args }] = deployment.spec.template.spec.containers;
    const addresses = { BELAY_HTTP_ADDRESS: '127.0.0.1:0', BELAY_NATS_URL: '', KUBECONFIG: join(dir, 'no-kubeconfig') };
    // It gets past its settings, and as far as the cluster.
    const { stderr } = await run(args, { ...environmentOf(deployment), ...addresses, HOME: dir });
    expect(stderr).toBe(`There is no kubeconfig at ${addresses.KUBECONFIG}. Check the path.`);
  }
});

describe('its downloads', () => {
  const requests = [];
  const files = { helm: Buffer.alloc(0), kubectl: Buffer.from('kubectl') };
  const server = createServer(({ url }, response) => {
    requests.push(url);
    response.end(url.endsWith('kubectl') ? files.kubectl : files.helm);
  });

  beforeAll(async () => {
    for (const folder of ['linux-amd64', 'linux-arm64']) {
      mkdirSync(join(dir, folder));
      writeFileSync(join(dir, folder, 'helm'), folder);
    }
    await execa('tar', ['-czf', 'helm.tgz', 'linux-amd64', 'linux-arm64'], { cwd: dir });
    files.helm = readFileSync(join(dir, 'helm.tgz'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return () => void server.close();
  });

  async function download(args) {
    const cwd = mkdtempSync(join(dir, 'programs-'));
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const env = { PATH: process.env.PATH, ...ARGS, HELM_URL: url, KUBECTL_URL: url, ...args };
    requests.length = 0;
    return execa('sh', ['-c', texts('programs', 'RUN')[0]], { cwd, env, extendEnv: false, reject: false });
  }

  test.each(['amd64', 'arm64'] as const)(
    'for %s are versions that the tests accept, from their makers',
    async (arch) => {
      const { exitCode, cwd } = await download({
        TARGETARCH: arch,
        [`HELM_SHA256_${arch.toUpperCase()}`]: sha256(files.helm),
        [`KUBECTL_SHA256_${arch.toUpperCase()}`]: sha256(files.kubectl),
      });
      expect(exitCode).toBe(0);
      expect(readFileSync(join(cwd, 'helm'), 'utf8')).toBe(`linux-${arch}`);
      const [[helm], [kubectl]] = [recipesFor('helm4'), recipesFor('kubectl')];
      // The tests take helm from conda-forge, which is behind its makers.
      expect(semver.satisfies(ARGS.HELM_VERSION, `${helm.accepts} >=${helm.pin}`)).toBe(true);
      const platform = { os: 'linux', arch } as const;
      const pinned = [helm.release(platform, ARGS.HELM_VERSION).url, kubectl.release(platform, kubectl.pin).url];
      expect([ARGS.HELM_URL + requests[0], ARGS.KUBECTL_URL + requests[1]]).toEqual(pinned);
    },
  );

  test('fail the build when either is not the file that is pinned, or its checksum is empty', async () => {
    const right = { HELM_SHA256_AMD64: sha256(files.helm), KUBECTL_SHA256_AMD64: sha256(files.kubectl) };
    for (const name of Object.keys(right)) {
      for (const wrong of [ARGS[name], '']) {
        const { exitCode, cwd } = await download({ TARGETARCH: 'amd64', ...right, [name]: wrong });
        expect([exitCode, existsSync(join(cwd, 'helm'))]).toEqual([1, false]);
      }
    }
    expect((await download({ TARGETARCH: 's390x' })).stderr).toContain("not for 's390x'");
  });
});
