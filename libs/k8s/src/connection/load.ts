import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { InvalidKubeconfig, messageOf, UnknownContext } from '../errors';
import { isJsonObject } from '../json';
import { parseKubeconfig, selectContext, type Kubeconfig, type KubeContext } from './kubeconfig';

export interface LoadOptions {
  /** A path, or a list as in KUBECONFIG. The variable itself is the caller's to read. */
  kubeconfig?: string;
  context?: string;
  /** A person is running this program, so an exec plugin may prompt, and may take as long as they do. */
  attended?: boolean;
}

/** Where to look when no kubeconfig is named. */
export interface ProcessEnvironment {
  env: NodeJS.ProcessEnv;
  home: string;
  serviceAccount: string;
}

/** The named kubeconfig, else the pod's ServiceAccount, else ~/.kube/config. There is no default server. */
export function loadContext(
  { kubeconfig, context }: LoadOptions,
  environment: ProcessEnvironment = {
    env: process.env,
    home: homedir(),
    serviceAccount: '/var/run/secrets/kubernetes.io/serviceaccount',
  },
): KubeContext {
  if (kubeconfig) return fromFiles(kubeconfig.split(delimiter), context, 'Check the path.');
  const inCluster = context === undefined ? fromPod(environment) : undefined;
  const advice = 'Set KUBECONFIG, or run in a pod that mounts its ServiceAccount token.';
  return inCluster ?? fromFiles([join(environment.home, '.kube', 'config')], context, advice);
}

function fromPod({ env, serviceAccount }: ProcessEnvironment): KubeContext | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(serviceAccount, 'token');
  const namespaceFile = join(serviceAccount, 'namespace');
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      'certificate-authority': join(serviceAccount, 'ca.crt'),
    },
    user: { tokenFile },
    namespace: existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8').trim() : undefined,
  };
}

function fromFiles(paths: string[], context: string | undefined, advice: string): KubeContext {
  const present = paths.filter((path) => existsSync(path));
  if (present.length === 0) throw new InvalidKubeconfig(`There is no kubeconfig at ${paths.join(' or ')}. ${advice}`);
  try {
    return selectContext(present.map(readKubeconfig), context);
  } catch (error) {
    const Invalid = error instanceof UnknownContext ? UnknownContext : InvalidKubeconfig;
    throw new Invalid(`Cannot use ${present.join(' and ')}: ${messageOf(error)}`);
  }
}

const PATH_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** Paths in a kubeconfig are relative to its own folder. */
function readKubeconfig(path: string): Kubeconfig {
  const file = parseKubeconfig(readFileSync(path, 'utf8'));
  const sections = [...(file.clusters ?? []), ...(file.users ?? [])].map((entry) => entry.cluster ?? entry.user);
  for (const section of sections.filter(isJsonObject)) {
    for (const field of PATH_FIELDS) {
      const value = section[field];
      if (typeof value === 'string' && value) section[field] = resolve(dirname(path), value);
    }
    const { exec } = section;
    // A bare command is looked up on PATH.
    if (isJsonObject(exec) && typeof exec.command === 'string' && exec.command.includes('/')) {
      exec.command = resolve(dirname(path), exec.command);
    }
  }
  return file;
}
