import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { AppName } from '@belay/api';
import { anyKind, type Client } from '@belay/k8s';
import { Child, LOOPBACK, onFreePort, withWebhookPort, type ControlPlane, type Installation } from '@belay/sandbox';
import { execa } from 'execa';
import * as z from 'zod';
import type { Image } from './build';
import { TokenVolume } from './token-volume';

const TOKEN_PATH = '/var/run/secrets/kubernetes.io/serviceaccount';

// What this file cannot give a container must be an error, and not be ignored.
const containerSchema = z.object({
  securityContext: z.strictObject({
    allowPrivilegeEscalation: z.boolean(),
    readOnlyRootFilesystem: z.boolean(),
    capabilities: z.strictObject({ drop: z.tuple([z.literal('ALL')]) }),
  }),
  volumeMounts: z.array(z.strictObject({ name: z.string(), mountPath: z.string() })),
  readinessProbe: z.object({ httpGet: z.object({ path: z.string() }) }),
  livenessProbe: z.object({ httpGet: z.object({ path: z.string() }) }),
});
const podSchema = z.object({
  serviceAccountName: z.string(),
  securityContext: z.object({ runAsUser: z.number(), runAsGroup: z.number(), fsGroup: z.number() }),
  containers: z.tuple([containerSchema]),
  volumes: z.array(z.object({ emptyDir: z.object({}) })),
});
const deploymentSchema = z.object({ spec: z.object({ template: z.object({ spec: podSchema }) }) });

export interface Node {
  dir: string;
  image: Image;
  plane: ControlPlane;
  client: Client;
  installation: Installation;
  natsUrl: string;
}

export interface Pod {
  name: AppName;
  process: Child;
  tokens: TokenVolume;
  /** Whether both probes pass. */
  isHealthy: () => Promise<boolean>;
  /** Runs a shell command in the container, and returns its output. */
  exec(command: string): Promise<string>;
}

function runc(dir: string): string[] {
  return ['--root', join(dir, 'runc')];
}

/** Ends whatever containers are left. */
export async function removePods(dir: string): Promise<void> {
  const { stdout } = await execa('runc', [...runc(dir), 'list', '--quiet']);
  for (const id of stdout.split('\n').filter(Boolean)) await execa('runc', [...runc(dir), 'delete', '--force', id]);
}

/** Does the kubelet's work for an app's Deployment. The container shares this machine's network, and listens on loopback. */
export async function startPod(node: Node, name: AppName): Promise<Pod> {
  const { image, plane, client, installation } = node;
  const { namespace } = installation;
  const deployment = await client.get(anyKind('apps/v1', 'Deployment'), { namespace, name: `belay-${name}` });
  const spec = deploymentSchema.parse(deployment).spec.template.spec;
  const [{ securityContext, volumeMounts, readinessProbe, livenessProbe }] = spec.containers;
  const { args, env } = await installation.launchOf(name, node.natsUrl);

  const dir = join(node.dir, name);
  const account = { namespace, name: spec.serviceAccountName };
  const tokens = new TokenVolume(join(dir, 'token'), client, account, plane.access().ca);
  await tokens.rotate();
  const emptyDirs = volumeMounts.map((mount) => {
    const source = join(dir, mount.name);
    mkdirSync(source);
    chmodSync(source, 0o777);
    return { destination: mount.mountPath, type: 'bind', source, options: ['bind', 'rw'] };
  });
  const { runAsUser: uid, runAsGroup: gid, fsGroup } = spec.securityContext;
  const server = new URL(plane.server);

  const start = async (port: number, webhook: Record<string, string | undefined>): Promise<Pod> => {
    const variables = {
      ...Object.fromEntries(image.Env.map((variable) => variable.split(/=(.*)/s, 2) as [string, string])),
      ...{ HOSTNAME: `belay-${name}`, KUBERNETES_SERVICE_HOST: server.hostname, KUBERNETES_SERVICE_PORT: server.port },
      ...{ ...env, ...webhook, BELAY_HTTP_ADDRESS: `${LOOPBACK}:${port}` },
    };
    const config = {
      ociVersion: '1.0.2',
      hostname: variables.HOSTNAME,
      root: { path: image.root, readonly: securityContext.readOnlyRootFilesystem },
      process: {
        cwd: '/',
        args: [...image.Entrypoint, ...args],
        env: Object.entries<string | undefined>(variables).flatMap(([key, value]) => (value ? `${key}=${value}` : [])),
        user: { uid, gid, additionalGids: [fsGroup] },
        capabilities: { bounding: [], effective: [], permitted: [], inheritable: [], ambient: [] },
        noNewPrivileges: !securityContext.allowPrivilegeEscalation,
      },
      mounts: [
        { destination: '/proc', type: 'proc', source: 'proc' },
        { destination: '/dev', type: 'tmpfs', source: 'tmpfs', options: ['nosuid', 'mode=755'] },
        { destination: TOKEN_PATH, type: 'bind', source: tokens.dir, options: ['bind', 'ro'] },
        ...emptyDirs,
      ],
      linux: { namespaces: ['pid', 'mount', 'ipc', 'uts'].map((type) => ({ type })) },
    };
    writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
    const run = [...runc(node.dir), 'run', '--bundle', dir, name];
    const child = new Child({ name, command: 'runc', args: run, logFile: join(dir, 'log') });
    const passes = ({ httpGet }: typeof readinessProbe): Promise<boolean> =>
      fetch(`http://${LOOPBACK}:${port}${httpGet.path}`).then(
        ({ ok }) => ok,
        () => false,
      );
    const isHealthy = async (): Promise<boolean> => (await passes(livenessProbe)) && passes(readinessProbe);
    await child.waitUntil(isHealthy);
    const exec = async (command: string): Promise<string> =>
      (await execa('runc', [...runc(node.dir), 'exec', name, 'sh', '-c', command])).stdout;
    return { name, process: child, tokens, isHealthy, exec };
  };
  return withWebhookPort(name, (webhook) => onFreePort((port) => start(port, webhook)));
}
