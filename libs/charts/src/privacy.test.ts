// The guard is given a rule that refuses a second loopback address, so no test dials a link-local one.
import { AddressGuard } from '@belay/k8s';
import { describe, expect, test } from 'vitest';
import { chartYaml, packChart, tgzOf, type TarEntry } from './testing/archives';
import { answer, openStore, TestServer } from './testing/server';

const CLOSED = '127.0.0.2';
const guard = new AddressGuard({
  refuses: (host) => host === CLOSED,
  resolve: async () => [{ address: CLOSED, family: 4 }],
});
const MANIFEST = '/v2/charts/web/manifests/1.0.0';
const inRegistry = ({ host }: { host: string }) => ({
  repository: `oci://${host}/charts`,
  version: '1.0.0',
  plainHttp: true,
});

type Route = (front: TestServer, target: { url: string; host: string }) => object | void;

const ROUTES: Record<string, Route> = {
  'the repository': (_front, { url }) => ({ repository: url }),
  'the registry': (_front, target) => inRegistry(target),
  'a redirect': (front, { url }) => {
    front.gate = (response, request) => response.writeHead(302, { location: url + request.url }).end();
  },
  "an index's URL": (front, { url }) => front.list({ version: '1.0.0', urls: [`${url}/web-1.0.0.tgz`] }),
  "an index's oci:// URL": (front, { host }) => {
    front.list({ version: '1.0.0', urls: [`oci://${host}/charts/web`] });
    return { plainHttp: true };
  },
  'a token service': (front, { url }) => {
    front.gate = (response, { headers }) =>
      headers.authorization ?? response.writeHead(401, { 'www-authenticate': `Bearer realm="${url}/token"` }).end();
    return inRegistry(front);
  },
};

async function setUp() {
  const [front, closed] = [await TestServer.start(), await TestServer.start({ address: CLOSED })];
  await closed.publish(['1.0.0']);
  closed.routes.set('/token', '{"token": "t"}');
  for (const server of [front, closed]) server.push('1.0.0', await packChart());
  return { front, closed, ...openStore({ repository: front.url }, { guard }) };
}

describe.each(Object.keys(ROUTES))('a refused address behind %s', (route) => {
  const refusal = { permanent: true, message: expect.stringContaining('only a trusted namespace may reach') };

  test('serves a trusted caller, and no other through its cache or its connection', async () => {
    const { front, closed, get } = await setUp();
    const ref = ROUTES[route](front, closed) || {};
    expect((await get(ref, { isTrusted: true })).version).toBe('1.0.0');
    closed.requests.length = 0;
    await expect(get(ref)).rejects.toMatchObject(refusal);
    expect(closed.requests).toEqual([]);
  });

  test('is refused after DNS', async () => {
    const { front, closed, get } = await setUp();
    const host = closed.host.replace(CLOSED, 'closed.invalid');
    await expect(get(ROUTES[route](front, { url: `http://${host}`, host }) || {})).rejects.toMatchObject(refusal);
    expect(closed.requests).toEqual([]);
  });
});

const serving =
  (...entries: TarEntry[]) =>
  async (server: TestServer) => {
    server.list({ version: '1.0.0', urls: ['a.tgz'] });
    server.routes.set('/a.tgz', await tgzOf(entries));
  };
const listing =
  (version: string, url: string, ref = {}) =>
  (server: TestServer) => {
    server.list({ version, urls: [url.replace('HOST', server.host)] });
    return { plainHttp: true, ...ref };
  };
const challenging = (realm: string) => (server: TestServer) => {
  server.routes.set(
    MANIFEST,
    answer(401, { 'www-authenticate': `Bearer realm="${realm.replace('HOST', server.host)}"` }),
  );
  return inRegistry(server);
};
const tagged = (tag: string, version: string) => (server: TestServer) => {
  server.routes.set('/v2/charts/web/tags/list', JSON.stringify({ tags: [tag] }));
  return { ...inRegistry(server), version };
};

test.each<[string, (server: TestServer) => unknown, string]>([
  ['a file outside the folder', serving(['hunter2', '']), 'holds entry 1 of "tar -t" outside'],
  ['a link', serving(['a/hunter2', '', { type: 'symlink', linkname: 'hunter2' }]), 'a link'],
  ['a broken subchart', serving(['a/charts/hunter2.tgz', 'x']), 'In subchart entry 1'],
  ['a library chart', serving(['a/Chart.yaml', `${chartYaml('1.0.0', 'hunter2')}type: library`]), 'library'],
  ['a broken Chart.yaml', serving(['a/Chart.yaml', 'a: [hunter2']), 'not valid YAML'],
  ['build metadata', listing('1.0.0+hunter2', 'a', { version: '2.x' }), 'The newest is 1.0.0.'],
  ['a pre-release', listing('1.0.0-hunter2', 'a'), 'only pre-releases'],
  ["an archive's URL", listing('1.0.0+hunter2', 'hunter2.tgz'), '404'],
  ["an archive's scheme", listing('1.0.0+hunter2', 'hunter2:a'), 'not http'],
  ['a reference to a registry', listing('1.0.0', 'oci://HOST/hunter2:hunter2'), 'There is no chart'],
  ['a name that no registry allows', listing('1.0.0', 'oci://HOST/hunter2/A'), 'not a valid name'],
  ['a reference that is none', listing('1.0.0', 'oci://HOST/hunter2@a'), 'not a valid reference'],
  ['a tag', tagged('1.0.0_hunter2', '1.x'), 'There is no chart'],
  ['a tag out of range', tagged('1.0.0_hunter2', '2.x'), 'The newest is 1.0.0.'],
  ["a token service's URL", challenging('http://HOST/hunter2'), 'the token for oci://'],
  ['a realm that is no URL', challenging('hunter2'), 'names a token service'],
])('no message quotes %s', async (_what, arrange, expected) => {
  const server = await TestServer.start();
  const ref = (await arrange(server)) as object;
  const { message } = await openStore({ repository: server.url })
    .get(ref)
    .catch((error) => error);
  expect(message).toContain(expected);
  expect(message).not.toContain('hunter2');
});
