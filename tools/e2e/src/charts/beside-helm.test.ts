// What `helm pull` reads, Belay reads. Both ask the same servers, which are the real registry behind a front with quirks.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { ChartStore, type RepositoryChart } from '@belay/charts';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startRegistry, testChart, type Registry } from '../harness';
import { issue } from './certificates';

type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;
type Source = Partial<RepositoryChart> & { repository: string; secret?: Record<string, string> };

const { helm4 } = await ensurePrograms(['helm4']);
const root = await mkdtemp(join(tmpdir(), 'belay-beside-helm-'));
const { name, archive } = await testChart();
const intermediate = await issue('intermediate', await issue('root'));
const { cert, key } = await issue('server', intermediate);
const LOGIN = `Basic ${btoa('ann:hunter2')}`;
const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const INDEX = 'application/vnd.oci.image.index.v1+json';
const LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';
const digestOf = (content: Buffer | string, algorithm = 'sha256') =>
  `${algorithm}:${createHash(algorithm).update(content).digest('hex')}`;
let registry: Registry;

beforeAll(async () => {
  registry = await startRegistry({ dir: join(root, 'registry') });
  await pushChart('charts', '1.0.0');
});
afterAll(async () => {
  await registry?.stop();
  await rm(root, { recursive: true });
});

async function pushBlob(path: string, mediaType: string, body: Buffer | string) {
  const started = await fetch(`http://${registry.host}/v2/${path}/${name}/blobs/uploads/`, { method: 'POST' });
  const digest = digestOf(body);
  const url = `${started.headers.get('location')}&digest=${digest}`;
  expect((await fetch(url, { method: 'PUT', body: Buffer.from(body) })).status).toBe(201);
  return { mediaType, digest, size: body.length };
}

async function pushManifest(path: string, tag: string | undefined, mediaType: string, fields: object) {
  const body = JSON.stringify({ schemaVersion: 2, mediaType, ...fields });
  const url = `http://${registry.host}/v2/${path}/${name}/manifests/${tag ?? digestOf(body)}`;
  expect((await fetch(url, { method: 'PUT', body, headers: { 'content-type': mediaType } })).status).toBe(201);
  return { mediaType, digest: digestOf(body), size: body.length };
}

async function pushChart(path: string, tag: string | undefined, layerType = LAYER, content = archive) {
  const metadata = JSON.stringify({ name, version: '1.0.0' });
  const config = await pushBlob(path, 'application/vnd.cncf.helm.config.v1+json', metadata);
  const provenance = await pushBlob(path, 'application/vnd.cncf.helm.chart.provenance.v1.prov', 'signed');
  return pushManifest(path, tag, MANIFEST, { config, layers: [await pushBlob(path, layerType, content), provenance] });
}

/** Returns its host. */
async function serve(handler: Handler, tls?: ServerOptions) {
  const server = (tls ? createTlsServer(tls) : createServer()).on('request', handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const toRegistry: Handler = async ({ url, method, headers: { accept = '*/*' } }, response) => {
  const answer = await fetch(`http://${registry.host}${url}`, { method, headers: { accept } });
  response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(Buffer.from(await answer.arrayBuffer()));
};

const repositoryWith =
  (entry: object = {}): Handler =>
  ({ url }, response) => {
    const entries = { [name]: [{ name, version: '1.0.0', urls: ['chart.tgz'], ...entry }] };
    response.end(url.endsWith('/index.yaml') ? JSON.stringify({ apiVersion: 'v1', entries }) : archive);
  };

const needingLogin =
  (handler: Handler): Handler =>
  (request, response) =>
    request.headers.authorization === LOGIN
      ? handler(request, response)
      : response.writeHead(401, { 'www-authenticate': 'Basic realm="charts"' }).end();

/** A registry that takes `state.token`, which its token service gives to the requests that `grants` accepts. */
async function withTokens(grants: (request: IncomingMessage, fields: URLSearchParams) => boolean, expired?: Handler) {
  const state = { token: 'first', repository: '' };
  const service = await serve(async (request, response) => {
    const fields = new URLSearchParams(request.method === 'POST' ? await text(request) : request.url.split('?')[1]);
    response.writeHead(grants(request, fields) ? 200 : 401).end(JSON.stringify({ access_token: state.token }));
  });
  const challenge = `Bearer realm="http://${service}/token",service="reg",scope="aws repository:mirror/app:pull"`;
  const host = await serve((request, response) => {
    const { authorization } = request.headers;
    if (authorization === `Bearer ${state.token}`) return toRegistry(request, response);
    if (authorization && expired) return expired(request, response);
    return response.writeHead(401, { 'www-authenticate': challenge }).end();
  });
  return Object.assign(state, { host, repository: `oci://${host}/charts` });
}

const redirectingTo = (secure: string) =>
  serve(({ url }, response) => response.writeHead(308, { location: `https://${secure}${url}` }).end());

const dockerConfig = (auths: object) => ({ '.dockerconfigjson': JSON.stringify({ auths }) });

async function helmPull({ repository, version = '1.0.0', digest, plainHttp = true, secret = {} }: Source) {
  const cwd = await mkdtemp(join(root, 'helm-'));
  const isOci = repository.startsWith('oci:');
  const args = isOci ? [`${repository}/${name}${digest ? `@${digest}` : ''}`] : [name, '--repo', repository];
  if (!digest) args.push('--version', version);
  if (isOci && plainHttp) args.push('--plain-http');
  if (secret.username) args.push('--username', secret.username, '--password', secret.password);
  for (const [file, flag] of Object.entries({ 'ca.crt': '--ca-file', '.dockerconfigjson': '--registry-config' })) {
    if (secret[file]) await writeFile(join(cwd, file), secret[file]).then(() => args.push(flag, file));
  }
  const env = { HOME: cwd, KUBECONFIG: join(cwd, 'no-cluster') };
  await execa(helm4, ['pull', ...args], { cwd, env, extendEnv: false });
  const file = (await readdir(cwd)).find((each) => each.endsWith('.tgz'));
  return readFile(join(cwd, file));
}

function openStore() {
  const store = new ChartStore();
  onTestFinished(() => store.close());
  return async ({ secret, ...source }: Source) => {
    const data = Object.fromEntries(Object.entries(secret ?? {}).map(([key, value]) => [key, Buffer.from(value)]));
    const ref = {
      name,
      version: '1.0.0',
      plainHttp: true,
      credentials: secret && { scope: 'shop/a', data },
      ...source,
    };
    const { chart } = await store.resolve(ref, { namespace: 'shop', isTrusted: false, notBefore: Date.now() + 1 });
    return chart.archive();
  };
}

const login = { username: 'ann', password: 'hunter2' };
const trust = { 'ca.crt': intermediate.cert };

/** Refuses every other request, so that helm and Belay both meet it. */
function flaky(status: number, headers: Record<string, string>): Handler {
  let count = 0;
  return (request, response) =>
    request.url.includes('/blobs/') && request.url.endsWith(digestOf(archive)) && count++ % 2 === 0
      ? response.writeHead(status, headers).end()
      : toRegistry(request, response);
}

const SOURCES: Record<string, () => Promise<Source>> = {
  'an archive that is served only to those who accept one': async () => {
    const host = await serve((request, response) =>
      request.url.endsWith('.tgz') && !request.headers.accept?.includes('application/octet-stream')
        ? response.end('{"name": "chart.tgz"}')
        : repositoryWith()(request, response),
    );
    return { repository: `http://${host}` };
  },
  'a private repository that redirects to its own https': async () => {
    const host = await redirectingTo(await serve(needingLogin(repositoryWith()), { cert, key }));
    return { repository: `http://${host}`, secret: { ...login, ...trust } };
  },
  'an index whose URL holds a password': async () => {
    const files = await serve(needingLogin(repositoryWith()));
    return { repository: `http://${await serve(repositoryWith({ urls: [`http://ann:hunter2@${files}/a.tgz`] }))}` };
  },
  'an index with a wrong digest, given the switch': async () => {
    const repository = `http://${await serve(repositoryWith({ digest: digestOf('other').slice(7) }))}`;
    await expect(openStore()({ repository })).rejects.toThrow('set spec.chart.ignoreIndexDigest to true');
    return { repository, ignoreIndexDigest: true };
  },
  'a repository whose ca.crt is an intermediate CA': async () => ({
    repository: `https://${await serve(repositoryWith(), { cert, key })}`,
    secret: trust,
  }),
  "a registry whose ca.crt is the server's own certificate": async () => ({
    repository: `oci://${await serve(toRegistry, { cert, key })}/charts`,
    plainHttp: false,
    secret: { 'ca.crt': cert },
  }),
  'a registry that answers 429 with Retry-After': async () => ({
    repository: `oci://${await serve(flaky(429, { 'retry-after': '1' }))}/charts`,
  }),
  'a registry that answers 502 now and then': async () => ({
    repository: `oci://${await serve(flaky(502, {}))}/charts`,
  }),
  "a registry that wants its challenge's own scopes": async () => {
    const { repository } = await withTokens(
      ({ headers }, fields) =>
        headers.authorization === LOGIN &&
        ['aws', 'repository:mirror/app:pull'].every((scope) => fields.getAll('scope').includes(scope)),
    );
    return { repository, version: '1.x', secret: login };
  },
  'a registry that takes an identity token by OAuth2': async () => {
    const { host, repository } = await withTokens(
      ({ method }, fields) =>
        method === 'POST' && fields.get('grant_type') === 'refresh_token' && fields.get('refresh_token') === 'r+1',
    );
    return { repository, secret: dockerConfig({ [host]: { auth: btoa('0000:'), identitytoken: 'r+1' } }) };
  },
  'a registry whose token is in the Docker config': async () => {
    const { host, repository } = await withTokens(() => false);
    return { repository, secret: dockerConfig({ [host]: { registrytoken: 'first' } }) };
  },
  'a Docker config whose only entry for the host has another path': async () => {
    const host = await serve(needingLogin(toRegistry));
    return { repository: `oci://${host}/charts`, secret: dockerConfig({ [`${host}/other`]: login }) };
  },
  'pages of tags whose link does not say what it is': async () => {
    const host = await serve((request, response) =>
      request.url.endsWith('/tags/list')
        ? response.setHeader('link', `<${request.url}?last=0>`).end('{}')
        : toRegistry(request, response),
    );
    return { repository: `oci://${host}/charts`, version: '1.x' };
  },
  'the layer type of Helm before 3.7': async () => {
    await pushChart('legacy', '1.0.0', 'application/tar+gzip');
    return { repository: `oci://${registry.host}/legacy` };
  },
  'an image index with a container image beside the chart': async () => {
    const config = await pushBlob('indexed', 'application/vnd.oci.image.config.v1+json', '{}');
    const image = await pushManifest('indexed', undefined, MANIFEST, { config, layers: [] });
    const inner = await pushManifest('indexed', undefined, INDEX, {
      manifests: [await pushChart('indexed', undefined)],
    });
    await pushManifest('indexed', '1.0.0', INDEX, { manifests: [inner, image] });
    return { repository: `oci://${registry.host}/indexed` };
  },
  'a layer with a SHA-512 digest': async () => {
    const path = `/v2/charts/${name}`;
    const long = digestOf(archive, 'sha512');
    const answer = await fetch(`http://${registry.host}${path}/manifests/1.0.0`, { headers: { accept: MANIFEST } });
    const manifest = (await answer.text()).replace(digestOf(archive), long);
    const headers = {
      'content-type': MANIFEST,
      'content-length': manifest.length,
      'docker-content-digest': digestOf(manifest),
    };
    const host = await serve((request, response) => {
      if (request.url.includes('/manifests/')) return response.writeHead(200, headers).end(manifest);
      return request.url.endsWith(long) ? response.end(archive) : toRegistry(request, response);
    });
    return { repository: `oci://${host}/charts` };
  },
  'a digest whose tag has moved on': async () => {
    const { digest } = await pushChart('moved', '1.0.0');
    await pushChart('moved', '1.0.0', LAYER, (await testChart({ files: { other: 'content' } })).archive);
    return { repository: `oci://${registry.host}/moved`, digest };
  },
};

test.each(Object.keys(SOURCES))('helm and Belay both read %s', async (what) => {
  const source = await SOURCES[what]();
  expect(await helmPull(source)).toEqual(archive);
  expect(await openStore()(source)).toEqual(archive);
});

describe('beyond what one run of helm meets', () => {
  test.each([400, 401, 403, 404, 500])('an expired token that gets %i and no challenge is replaced', async (status) => {
    const state = await withTokens(
      () => true,
      (_request, response) => response.writeHead(status).end(),
    );
    const get = openStore();
    await get({ repository: state.repository });
    state.token = 'second';
    expect(await get({ repository: state.repository })).toEqual(archive);
    state.token = 'third';
    expect(await get({ repository: state.repository, version: '1.x' })).toEqual(archive);
  });

  test('a private registry that redirects to its own https is read, which helm has no flags for', async () => {
    const host = await redirectingTo(await serve(needingLogin(toRegistry), { cert, key }));
    expect(await openStore()({ repository: `oci://${host}/charts`, secret: { ...login, ...trust } })).toEqual(archive);
  });

  test('of the entries of a Docker config for one host, the one with the longest matching path logs in', async () => {
    const host = await serve(needingLogin(toRegistry));
    const wrong = { username: 'bob', password: 'other' };
    const get = (auths: object) => openStore()({ repository: `oci://${host}/charts`, secret: dockerConfig(auths) });
    const others = { [`${host}/chart`]: wrong, [`${host}/team-b`]: wrong };
    expect(await get({ [host]: wrong, [`${host}/charts`]: login, ...others })).toEqual(archive);
    expect(await get({ [`https://${host}/v2/`]: login, ...others })).toEqual(archive);
    await expect(get(others)).rejects.toThrow(`has no password for this path of ${host}`);
  });

  test("a Secret's ca.crt adds to NODE_EXTRA_CA_CERTS", async () => {
    await writeFile(join(root, 'extra.crt'), intermediate.cert);
    const before = process.env['NODE_EXTRA_CA_CERTS'];
    const repository = `https://${await serve(repositoryWith(), { cert, key })}`;
    const secret = { 'ca.crt': (await issue('unrelated')).cert };
    await expect(openStore()({ repository, secret })).rejects.toThrow('not trusted');

    process.env['NODE_EXTRA_CA_CERTS'] = join(root, 'extra.crt');
    onTestFinished(() => void (process.env['NODE_EXTRA_CA_CERTS'] = before ?? ''));
    expect(await openStore()({ repository, secret })).toEqual(archive);
  });

  test("a digest in a registry may be the archive's, and must agree with the version", async () => {
    const get = openStore();
    const repository = `oci://${registry.host}/pinned`;
    const { digest } = await pushChart('pinned', '1.0.0');
    expect(await get({ repository, digest: digestOf(archive) })).toEqual(archive);
    await expect(get({ repository, digest: digestOf('other') })).rejects.toThrow('the digest in spec.chart.digest');
    await expect(get({ repository, digest, version: '2.x' })).rejects.toThrow('is version 1.0.0, which does not match');
  });
});
