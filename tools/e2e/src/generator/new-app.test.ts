import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EventBus } from '@belay/events';
import { silentLog } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { Child, startControlPlane, startNats } from '@belay/sandbox';
import { execa } from 'execa';
import { connect } from 'nats';
import { expect, onTestFinished, test } from 'vitest';
// eslint-disable-next-line @nx/enforce-module-boundaries -- The set-up scripts' helper is in no library.
import { scratchWorkspace } from '../../../setup/scratch';
import { eventually, startProxy } from '../harness';

const NAME = 'made-by-test';
const CONFIGURATION = [
  ...['package.json', 'package-lock.json', 'nx.json', 'tsconfig.base.json', 'vitest.config.mts', 'eslint.config.mjs'],
  ...['.gitignore', '.prettierrc.json', '.prettierignore'],
];

/** Returns the path of the CLI that was built beside the new app. */
async function generateAndCheck() {
  const cwd = scratchWorkspace({
    copy: [...CONFIGURATION, 'apps/cli', 'libs', 'deploy', 'docs', 'tools/build', 'tools/generate', 'tools/generator'],
    link: ['node_modules'],
    // The rest of the workspace is checked elsewhere.
    files: {
      'tsconfig.json': { extends: './tsconfig.base.json', include: [`apps/${NAME}`], exclude: ['**/*.test.ts'] },
    },
  });
  const $ = execa({ cwd, preferLocal: true, stdin: 'ignore', env: { NO_COLOR: '1' } });
  writeFileSync(join(cwd, 'docs/reference/api.md'), 'stale');
  await $`npm run new-app -- ${NAME}`;
  // The derived files were written again.
  expect(readFileSync(join(cwd, 'docs/reference/api.md'), 'utf8')).toBe(readFileSync('docs/reference/api.md', 'utf8'));
  await $`nx run-many --targets build --projects ${NAME},cli`;
  await $`tsc --project tsconfig.json`;
  await $`eslint --max-warnings 0 apps/${NAME}`;
  await $`prettier --check apps/${NAME} deploy/chart/apps deploy/chart/values.yaml libs/api/src/apps.ts`;
  expect((await $`vitest run --maxWorkers 1 apps/${NAME}`).stdout).toMatch(/Tests +5 passed \(5\)/);
  return { cwd, cli: join(cwd, 'dist/apps/cli/launch.mjs') };
}

// One test, because each step is slow and needs the one before.
test(
  'a new app passes every check, is installed by the manifests, and handles events',
  { timeout: 600_000 },
  async () => {
    const { cwd, cli } = await generateAndCheck();
    const { helm, kubectl } = await ensurePrograms(['helm', 'kubectl']);
    const plane = await startControlPlane({ dir: join(cwd, 'plane') });
    onTestFinished(() => plane.stop());
    const nats = await startNats({ dir: cwd });
    onTestFinished(() => nats.stop());
    const $ = execa({ env: { KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: join(cwd, 'kube'), BELAY_HELM: helm } });

    // The cluster is empty, so this also shows that the order of the manifests lets one apply do it all.
    const applied = await $`${cli} manifests`.pipe($`${kubectl} apply -f -`);
    expect(applied.stderr).toBe('');
    const deployment = JSON.parse((await $`${kubectl} get deployment belay-${NAME} -n belay-system -o json`).stdout);
    const { serviceAccountName, containers } = deployment.spec.template.spec;
    const { stdout: token } = await $`${kubectl} create token ${serviceAccountName} -n belay-system`;
    await $`${kubectl} wait --for=condition=Established crd/releases.belay.dev`;
    const release = `{ apiVersion: belay.dev/v1alpha1, kind: Release, metadata: { name: web }, spec: { chart: { configMapRef: { name: web } } } }`;
    writeFileSync(join(cwd, 'release.yaml'), `---\n${release}`);
    const { stdout: uid } = await $`${kubectl} create -f ${join(cwd, 'release.yaml')} -o jsonpath={.metadata.uid}`;

    const proxy = await startProxy(plane, { token });
    onTestFinished(() => proxy.stop());
    const logFile = join(cwd, 'app.log');
    const env = { KUBECONFIG: proxy.kubeconfig, BELAY_NATS_URL: nats.url };
    const app = new Child({ name: NAME, command: process.execPath, args: [cli, ...containers[0].args], env, logFile });
    onTestFinished(() => app.kill());
    const logged = (fields: object) =>
      eventually(() => {
        const lines = readFileSync(logFile, 'utf8').match(/^\{.*\}$/gm) ?? [];
        const line = lines
          .map((text) => JSON.parse(text))
          .find((each) => expect.objectContaining(fields).asymmetricMatch(each));
        expect(line, app.output()).toBeDefined();
        return line;
      });
    const bus = new EventBus({ url: nats.url, source: '/belay/test/test-1', log: silentLog });
    onTestFinished(() => bus.close());
    const object = { kind: 'Release', namespace: 'default', name: 'web', uid };
    const publish = (message: string) =>
      bus.publish({ type: 'release.deployed', object, reason: 'Installed', message });
    const read = { verb: 'get', resource: 'releases' } as const;

    proxy.fail(read, { status: 403 });
    publish('It is installed.');
    await logged({ level: 'warn', consumer: 'events', attempt: 1, retryInMs: 1000 });
    await logged({ app: NAME, msg: 'handled an event', type: 'release.deployed', object, reason: 'It is installed.' });
    const { url } = await logged({ msg: 'listening' });
    const metrics = await (await fetch(`${url}/metrics`)).text();
    expect(metrics).toContain('belay_consumer_deliveries_total{consumer="events",result="handled"} 1');

    const held = proxy.hold(read);
    publish('It came just before the shutdown.');
    await held.arrived;
    app.signal('SIGTERM');
    await logged({ cause: 'SIGTERM' });
    const connection = await connect({ servers: nats.url, reconnect: false });
    onTestFinished(() => connection.close());
    const { consumers } = await connection.jetstreamManager();
    const state = () => consumers.info('BELAY', `${NAME}_events`);
    await eventually(async () => expect(await state()).toMatchObject({ num_waiting: 0, num_ack_pending: 1 }));
    held.release();
    expect(await app.exited).toBe('exited with status 0');
    await logged({ msg: 'handled an event', reason: 'It came just before the shutdown.' });
    await eventually(async () => expect(await state()).toMatchObject({ num_pending: 0, num_ack_pending: 0 }));
  },
);
