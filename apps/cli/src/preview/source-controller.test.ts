import { afterEach, expect, test, vi } from 'vitest';
import { reachArtifact } from './source-controller';

const HOST = 'http://source-controller.flux-system.svc.cluster.local.';
const PATH = '/helmchart/shop/web/web-1.0.0+7.tgz';
const cluster = { download: async (path: string) => Buffer.from(path) };
const reach = async (url: string, client = cluster) =>
  String(await reachArtifact(client || undefined, { what: 'it', namespace: 'shop' }, new URL(url), undefined));

afterEach(() => void vi.unstubAllEnvs());

test.each([
  [HOST + PATH, `/api/v1/namespaces/flux-system/services/source-controller:80/proxy${PATH}`],
  [`http://source-watcher.flux.svc:9090${PATH}`, `/api/v1/namespaces/flux/services/source-watcher:9090/proxy${PATH}`],
  [`http://127.0.0.1:9090${PATH}`, `http://127.0.0.1:9090${PATH}`],
])('%s is fetched from %s', async (url, from) => {
  expect(await reach(url)).toBe(from);
});

test.each(['/admin/reset', '/helmchart/other/web/web.tgz', '/helmchart/shop/web/..%2f..%2fshop/web/web.tgz'])(
  "the API server is not asked for %s in the user's name",
  async (path) => {
    await expect(reach(HOST + path)).rejects.toThrow('not that of an artifact of namespace shop');
  },
);

test('with no cluster, only a forwarded port helps', async () => {
  await expect(reach(HOST + PATH, null)).rejects.toThrow('port-forward service/source-controller 9090:80');
  vi.stubEnv('BELAY_SOURCE_ADDRESS', '127.0.0.1:9090');
  expect(await reach(HOST + PATH, null)).toBe(`http://127.0.0.1:9090${PATH}`);
  vi.stubEnv('BELAY_SOURCE_ADDRESS', 'http://127.0.0.1:9090');
  await expect(reach(HOST + PATH, null)).rejects.toThrow('must be host:port');
});
