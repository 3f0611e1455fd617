import { Releases } from '@belay/api';
import { readHistory } from '@belay/helm';
import { anyKind, type AnyObject, type Key } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { privateHome } from '@belay/sandbox';
import { join } from 'node:path';
import { runCli, type ApiProxy, type World } from '../harness';
import type { CliRun } from '../harness/bundles';

const { helm4 } = await ensurePrograms(['helm4']);

const Deployments = anyKind('apps/v1', 'Deployment');

/** A template for `testChart`: a Deployment whose Pods have these annotations. */
export const deployment = (annotations = '{}'): Record<string, string> => ({
  'templates/deployment.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
      annotations: ${annotations}
    spec:
      containers: [{ name: app, image: app }]
`,
});

/** Runs `belay migrate`, through a proxy if one is given. */
export function migrate(
  world: World,
  args: string[],
  { proxy, input }: { proxy?: ApiProxy; input?: string } = {},
): CliRun {
  const env = { ...privateHome(join(world.dir, 'cli')), KUBECONFIG: (proxy ?? world.plane).kubeconfig };
  return runCli(['migrate', ...args], { env: { ...env, BELAY_HELM: helm4 }, input });
}

/** What a restart or a new object would change. */
export async function workloadOf(world: World, key: Key): Promise<unknown> {
  const { metadata, spec } = (await world.client.get(Deployments, key)) as AnyObject;
  return { uid: metadata.uid, spec };
}

/** The writes of the CLI in this test, in short. */
export function writesOfCli(world: World): string[] {
  return world
    .writes({ userAgent: 'belay-cli', dryRun: false })
    .filter(({ status }) => status < 300)
    .map(({ verb, resource, name }) => `${verb} ${resource} ${name}`);
}

/** Whether the Release is there, and Helm's storage in its target namespace ends in a revision that is deployed. */
export async function isMoved(world: World, key: Key, target = key): Promise<boolean> {
  const newest = (await readHistory(world.client, target)).at(-1);
  const isBelays = newest?.status === 'deployed' && 'belay.dev/owner' in newest.labels;
  return isBelays && (await world.client.get(Releases, key)) !== undefined;
}
