import { join } from 'node:path';
import { writeKubeconfig } from '@belay/sandbox';
import { expect } from 'vitest';
import { eventually, type World } from '../harness';

/** Runs a command of the CLI in a namespace. */
export function belay(
  world: World,
  { namespace }: { namespace: string },
  ...args: string[]
): ReturnType<World['belay']> {
  return world.belay(...args, '-n', namespace);
}

/** What a command that has worked leaves. */
export function printing(text: string | RegExp): object {
  return { exitCode: 0, stdout: expect.stringMatching(text) as unknown };
}

/** What a command that has failed leaves. */
export function failing(text: string | RegExp, exitCode = 1): object {
  return { exitCode, stderr: expect.stringMatching(text) as unknown };
}

/** The flags with which the CLI runs as someone who has only the role `belay-releases-ROLE` in the namespace. */
export async function withRole(world: World, namespace: string, role: string): Promise<string[]> {
  const create = (...args: string[]): Promise<string> => world.kubectl('-n', namespace, 'create', ...args);
  await create('serviceaccount', role);
  await create('rolebinding', role, `--clusterrole=belay-releases-${role}`, `--serviceaccount=${namespace}:${role}`);
  const user = `system:serviceaccount:${namespace}:${role}`;
  await eventually(() =>
    world.client.allows(user, { verb: 'get', group: 'belay.dev', resource: 'releases', namespace }),
  );
  const access = { ...world.plane.access(), token: await create('token', role) };
  return ['--kubeconfig', writeKubeconfig(join(world.dir, `${role}-${namespace}`), access)];
}

/** Creates or changes the Secret `values`, which `FROM_SECRET` names. */
export async function setSecret(world: World, namespace: string, text: string): Promise<void> {
  const data = { 'values.yaml': btoa(text) };
  await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'values' }, data });
}

export const FROM_SECRET = { valuesFrom: [{ kind: 'Secret', name: 'values' }] };
