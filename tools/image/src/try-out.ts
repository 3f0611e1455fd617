import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Releases } from '@belay/api';
import { anyKind, ConfigMaps, hasCondition } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { createNamespace, makeTenant, privateHome, writeKubeconfig } from '@belay/sandbox';
import { execa } from 'execa';
import type { Node, Pod } from './pod';

const KEY = { namespace: 'shop', name: 'web' };
const WAIT = 120_000;

/** Takes the chart that `helm create` makes through its life, with the apps in their containers. */
export async function tryOut(node: Node, pods: Pod[], passed: (claim: string) => void): Promise<void> {
  const { dir, client, plane, image } = node;
  const programs = await ensurePrograms(['helm4', 'kubectl']);
  const env = { ...privateHome(join(dir, 'home')), KUBECONFIG: plane.kubeconfig };
  const run = async (program: keyof typeof programs, args: string[], input = ''): Promise<string> => {
    const { all } = await execa(programs[program], args, { cwd: dir, env, extendEnv: false, input, all: true });
    return all;
  };
  const deployed = (revision: number): Promise<void> =>
    until(`revision ${revision}`, async () => {
      const live = await client.get(Releases, KEY);
      return live !== undefined && hasCondition(live, 'Ready') && live.status.revision === revision;
    });

  for (const pod of pods) {
    const script = 'id -u; id -g; grep -E "^(CapEff|NoNewPrivs)" /proc/1/status; touch /var/tmp/a 2>&1; touch /tmp/a';
    const seen = await pod.exec(`${script} && rm /tmp/a && cat /proc/1/comm && echo "kubeconfig=$KUBECONFIG"`);
    const user = image.User.replace(':', '\n');
    assert.match(
      seen,
      new RegExp(`^${user}\nCapEff:\\s0+\nNoNewPrivs:\\s1\n.*Read-only file system\ntini\nkubeconfig=$`),
    );
  }
  passed(`${pods.length} apps are ready as the user ${image.User}, with a read-only root and no kubeconfig`);

  await createNamespace(client, KEY.namespace);
  await makeTenant(client, KEY.namespace, 'default');
  await run('helm4', ['create', 'web']);
  await run('helm4', ['package', 'web']);
  const binaryData = { chart: readFileSync(join(dir, 'web-0.1.0.tgz'), 'base64') };
  await client.create(ConfigMaps, { metadata: { ...KEY, name: 'chart' }, binaryData });
  const release = (spec: object): string =>
    JSON.stringify({
      apiVersion: Releases.apiVersion,
      kind: Releases.kind,
      metadata: KEY,
      spec: { chart: { configMapRef: { name: 'chart', key: 'chart' } }, ...spec },
    });
  await run('kubectl', ['create', '-f', '-'], release({ test: { enable: true } }));
  await deployed(1);
  passed("a tenant's Release is installed and tested");

  const revoked = pods.map(({ tokens }) => tokens.token);
  for (const pod of pods) await pod.tokens.rotate();
  for (const token of revoked) {
    const kubeconfig = writeKubeconfig(join(dir, 'revoked'), { ...plane.access(), token });
    const ask = (): Promise<string> =>
      run('kubectl', ['--kubeconfig', kubeconfig, 'get', '--raw', '/api']).catch(String);
    await until('the old token to be refused', async () => (await ask()).includes('You must be logged in'));
  }
  const postRenderers = [{ kustomize: { images: [{ name: 'nginx', newTag: 'patched' }] } }];
  const said = await run('kubectl', ['replace', '-f', '-'], release({ values: { replicaCount: 2 }, postRenderers }));
  assert.match(said, /Belay kept/);
  await deployed(2);
  const Deployments = anyKind('apps/v1', 'Deployment');
  assert.match(JSON.stringify(await client.get(Deployments, KEY)), /"replicas":2.*"nginx:patched"/);
  passed('with the tokens rotated and the old ones refused, the guard answers and a post-rendered upgrade is deployed');

  await client.delete(Releases, KEY);
  await until('the uninstall', async () => !(await client.get(Releases, KEY)) && !(await client.get(Deployments, KEY)));
  passed('the Release is uninstalled');

  for (const { name, process, isHealthy } of pods) {
    assert.ok(await isHealthy(), `${name} fails a probe`);
    process.signal('SIGTERM');
    assert.equal(await process.exited, 'exited with status 0', `${name} did not shut down`);
    const unusual = process
      .output()
      .split('\n')
      .filter((line) => line && !line.includes('"level":"info"'));
    assert.deepEqual(unusual, [], `${name} logged more than information`);
  }
  passed('each app has logged no warning, and ends with status 0 on SIGTERM');
}

async function until(what: string, check: () => Promise<boolean>): Promise<void> {
  const deadline = performance.now() + WAIT;
  while (!(await check())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
    await sleep(500);
  }
}
