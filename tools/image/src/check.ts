// npm run check:image: builds deploy/Dockerfile with no registry, and runs the apps from it as the chart's Pods.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { APP_NAMES } from '@belay/api';
import { Client, Connection, messageOf } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import {
  BELAY_NAMESPACE,
  Installation,
  privateHome,
  renderChart,
  startControlPlane,
  startNats,
  startWorkloads,
} from '@belay/sandbox';
import { execa } from 'execa';
import which from 'which';
import { makeBases } from './bases';
import { buildImage } from './build';
import { Buildah } from './buildah';
import { removePods, startPod, type Pod } from './pod';
import { tryOut } from './try-out';

const PACKAGES = ['buildah', 'runc', 'debootstrap'];
if (process.getuid?.() !== 0 || PACKAGES.some((name) => !which.sync(name, { nothrow: true }))) {
  console.error(`Run this as root on Debian, after: apt-get install ${PACKAGES.join(' ')}`);
  process.exit(2);
}

const passed = (claim: string): void => console.log(`  ok  ${claim}`);
const { helm4 } = await ensurePrograms(['helm4'], { onProgress: console.error });
const dir = mkdtempSync(join(tmpdir(), 'belay-image-'));
const buildah = new Buildah(dir);
const cleanUps: (() => unknown)[] = [() => buildah.removeAll()];
try {
  const bases = await makeBases(buildah, resolve('.cache/image'));
  const image = await buildImage(buildah, bases, dir);
  const { stdout: version } = await execa(helm4, ['version', '--short']);
  passed(`the image is built, with Node ${process.version} and helm ${version}`);

  const plane = await startControlPlane({ dir: join(dir, 'plane') });
  const workloads = startWorkloads(plane);
  const client = new Client(Connection.load({ kubeconfig: plane.kubeconfig }), { fieldManager: 'check' });
  cleanUps.push(
    () => plane.stop(),
    () => workloads.stop(),
    () => client.connection.close(),
  );
  const installation = new Installation(client, BELAY_NAMESPACE);
  const home = privateHome(join(dir, 'home'));
  await installation.apply(
    await renderChart({ chartDir: resolve('deploy/chart'), helm: helm4, home, namespace: BELAY_NAMESPACE }),
  );
  const nats = await startNats({ dir, login: await installation.natsLogin(), guests: false });
  cleanUps.push(
    () => nats.stop(),
    () => removePods(dir),
  );

  const node = { dir, image, plane, client, installation, natsUrl: nats.url };
  const pods: Pod[] = [];
  for (const name of APP_NAMES) pods.push(await startPod(node, name));
  await tryOut(node, pods, passed);
} catch (error) {
  console.log(`  FAILED  ${messageOf(error)}\nThe logs are kept in ${dir}.`);
  process.exitCode = 1;
} finally {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}
if (!process.exitCode) rmSync(dir, { recursive: true });
