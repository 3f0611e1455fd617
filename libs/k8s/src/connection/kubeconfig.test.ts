import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { InvalidKubeconfig } from '../errors';
import { Connection } from './connection';
import { loadContext } from './load';

const SERVER = 'https://127.0.0.1:1';
const dir = mkdtempSync(join(tmpdir(), 'belay-kubeconfig-'));
afterAll(() => rmSync(dir, { recursive: true }));

function kubeconfig(user: object = { token: 'hunter2' }, cluster: object = {}, name = 'a'): string {
  return JSON.stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace: name } }],
    clusters: [{ name, cluster: { server: SERVER, ...cluster } }],
    users: [{ name, user }],
  });
}

function write(name: string, content: string): string {
  const path = join(dir, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

describe('our own kubeconfig', () => {
  const nowhere = { env: {}, home: join(dir, 'none'), serviceAccount: join(dir, 'none') };
  const pod = {
    env: { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '1' },
    serviceAccount: join(dir, 'pod'),
  };
  const tokenFile = write('pod/token', 'hunter2');
  write('pod/namespace', 'shop\n');
  write('home/.kube/config', kubeconfig());

  test('with none anywhere there is an error, not a default server', () => {
    expect(() => loadContext({}, nowhere)).toThrow(/no kubeconfig at .*\.kube\/config\. Set KUBECONFIG/);
  });

  test("a pod's ServiceAccount comes before the home folder", () => {
    const home = join(dir, 'home');
    expect(loadContext({}, { ...pod, home })).toMatchObject({
      cluster: { server: 'https://[::1]:1' },
      user: { tokenFile },
      namespace: 'shop',
    });
    expect(loadContext({}, { ...nowhere, home }).cluster.server).toBe(SERVER);
  });

  test('a named file that is missing does not fall back to another identity', () => {
    expect(() => loadContext({ kubeconfig: join(dir, 'typo') }, { ...nowhere, ...pod })).toThrow(
      /no kubeconfig at .*typo/,
    );
  });

  test('in a list the first file with a name wins, and missing files are passed over', () => {
    const paths = [
      join(dir, 'missing'),
      write('1', kubeconfig({ token: 'first' })),
      write('2', kubeconfig({ token: 'second' })),
      write('3', kubeconfig({ token: 'third' }, {}, 'b')),
    ].join(delimiter);
    expect(loadContext({ kubeconfig: paths }, nowhere).user.token).toBe('first');
    expect(loadContext({ kubeconfig: paths, context: 'b' }, nowhere).user.token).toBe('third');
    expect(() => loadContext({ kubeconfig: paths, context: 'c' }, nowhere)).toThrow('no context "c"');
  });

  test('a copy for another program holds the certificates, points at the token and impersonates only as asked', async () => {
    write('own/ca.crt', 'CA');
    const user = { tokenFile: 'token', as: 'root', 'as-groups': ['system:masters'] };
    const path = write('own/config', kubeconfig(user, { 'certificate-authority': 'ca.crt' }));
    const copy = JSON.parse(await Connection.load({ kubeconfig: path }).toKubeconfig({ impersonate: 'tenant' }));
    expect(copy.clusters[0].cluster).toEqual({ server: SERVER, 'certificate-authority-data': btoa('CA') });
    expect(copy.users[0].user).toEqual({ tokenFile: join(dir, 'own/token'), as: 'tenant' });
  });

  test('an empty name to impersonate is refused, since it would mean no impersonation', async () => {
    await expect(Connection.fromUntrusted(kubeconfig()).toKubeconfig({ impersonate: '' })).rejects.toThrow(
      'empty name',
    );
  });
});

describe("a tenant's kubeconfig", () => {
  const token = 'hunter2';
  const file = write('hunter2', token);

  test.each([
    ['uses exec', kubeconfig({ exec: { apiVersion: 'v1', command: file } })],
    ['uses auth-provider', kubeconfig({ 'auth-provider': { name: token } })],
    ['uses tokenFile', kubeconfig({ token, tokenFile: file })],
    ['uses client-certificate', kubeconfig({ token, 'client-certificate': file })],
    ['uses client-key', kubeconfig({ token, 'client-key': file })],
    ['uses certificate-authority', kubeconfig({ token }, { 'certificate-authority': file })],
    ['has no credentials', kubeconfig({ 'token-file': file })],
    ['https:// server', kubeconfig({ token }, { server: 'http://127.0.0.1:1' })],
    ['server: must be', kubeconfig({ token }, { server: `file://${file}` })],
    ['no user, query or fragment', kubeconfig({ token }, { server: 'https://a:hunter2@127.0.0.1:1' })],
    ['proxy-url: must be', kubeconfig({ token }, { 'proxy-url': token })],
    ['printable ASCII', kubeconfig({ token: 'hunter2\u0085a' })],
    ['printable ASCII', kubeconfig({ token: 'hunter2\r\na: b' })],
    ['not valid PEM', kubeconfig({ token }, { 'certificate-authority-data': btoa(token) })],
    ['or neither', kubeconfig({ 'client-certificate-data': btoa(token) })],
    ['both a token and a username', kubeconfig({ token, username: 'a' })],
    ['token: Invalid input', kubeconfig({ token: [token] })],
    ['not valid YAML', 'token: "hunter2\n  - {'],
    ['content is wrong', token],
    ['no current-context', ''],
    ['no context', 'current-context: hunter2'],
    ['larger than', kubeconfig({ token: token.repeat(50_000) })],
  ])('is refused with "%s", and is not quoted', (message, text) => {
    const read = () => Connection.fromUntrusted(text);
    expect(read).toThrow(InvalidKubeconfig);
    expect(read).toThrow(message);
    expect(read).not.toThrow(token);
  });

  test('is rebuilt from the known fields of its current context alone', async () => {
    const exec = { apiVersion: 'v1', command: file };
    const config = JSON.parse(kubeconfig({ token, Exec: exec, 'token-file': file, tokenFile: '' }, { extensions: [] }));
    config.users.push({ name: 'a', user: { exec } }, { name: 'b', user: { exec } });
    const copy = JSON.parse(await Connection.fromUntrusted(JSON.stringify(config)).toKubeconfig());
    expect(copy.users).toEqual([{ name: 'current', user: { token } }]);
    const relay = expect.stringMatching(/^http:.*@127\.0\.0\.1:\d+$/);
    expect(copy.clusters).toEqual([{ name: 'current', cluster: { server: SERVER, 'proxy-url': relay } }]);
  });
});
