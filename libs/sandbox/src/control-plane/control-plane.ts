import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import type { Child } from '../process/child';
import { LOOPBACK, onFreePort } from '../process/ports';
import { filesIn, startApiServer, startControllerManager, startEtcd } from './components';
import { writeKubeconfig, type ApiCredentials } from './kubeconfig';

const ADMIN = 'admin';

export interface ControlPlaneOptions {
  /** An empty or missing directory, for data, credentials and logs. */
  dir: string;
  /** More administrators, each with a token of its own. */
  users?: readonly string[];
  /** Further flags for kube-apiserver. */
  flags?: readonly string[];
  /** Aborts the start. */
  signal?: AbortSignal;
}

export interface ControlPlane {
  readonly dir: string;
  readonly server: string;
  /** The URL of etcd. */
  readonly etcd: string;
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** The API server's certificate, good for any server on 127.0.0.1. The file holds its CA too. */
  readonly tls: { certFile: string; keyFile: string };
  /** How `admin`, or one of `users`, reaches the API server. */
  access(user?: string): ApiCredentials;
  /** Kills the API server alone. */
  stopApiServer(): Promise<void>;
  /** Starts the API server again on the same port and data, if it is stopped. */
  startApiServer(): Promise<void>;
  /** Kills kube-controller-manager, runs `meanwhile`, and starts it again. */
  restartControllers(meanwhile?: () => Promise<void>): Promise<void>;
  stop(): Promise<void>;
}

/** Boots etcd, kube-apiserver and kube-controller-manager on loopback. */
export async function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  const { signal, users = [], flags = [] } = options;
  const programs = await ensurePrograms(['etcd', 'kube-apiserver', 'kube-controller-manager']);
  const dir = resolve(options.dir);
  const files = filesIn(dir);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const tokenOf = writeCredentials(dir, [ADMIN, ...users]);

  const children: Child[] = [];
  // The data is thrown away, so there is nothing to shut down gracefully for.
  const stop = async (): Promise<void> => {
    for (const child of children.toReversed()) await child.kill();
  };

  try {
    const etcd = await startEtcd({ command: programs.etcd, dir, signal });
    children.push(etcd.child);

    let apiServer: Child;
    const serveOn = async (port: number, signal?: AbortSignal): Promise<number> => {
      const command = programs['kube-apiserver'];
      apiServer = await startApiServer({ command, dir, port, etcd: etcd.url, token: tokenOf(ADMIN), flags, signal });
      children.push(apiServer);
      return port;
    };
    const port = await onFreePort((port) => serveOn(port, signal));

    const server = `https://${LOOPBACK}:${port}`;
    const ca = readFileSync(files.certFile, 'utf8');
    const access = (user = ADMIN): ApiCredentials => ({ server, ca, token: tokenOf(user) });
    const kubeconfig = writeKubeconfig(files.kubeconfig, access());
    const command = programs['kube-controller-manager'];
    let controllers = await startControllerManager({ command, dir, access: access(), signal });
    children.push(controllers);

    return {
      dir,
      server,
      etcd: etcd.url,
      kubeconfig,
      tls: { certFile: files.certFile, keyFile: files.keyFile },
      access,
      stopApiServer: () => apiServer.kill(),
      async startApiServer() {
        if (!apiServer.running) await serveOn(port);
      },
      async restartControllers(meanwhile) {
        await controllers.kill();
        await meanwhile?.();
        controllers = await startControllerManager({ command, dir, access: access() });
        children.push(controllers);
      },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Writes the token file and the key that signs ServiceAccount tokens. Returns the look-up of a user's token. */
function writeCredentials(dir: string, users: string[]): (user: string) => string {
  const files = filesIn(dir);
  const tokens = new Map(users.map((user) => [user, randomBytes(24).toString('hex')]));
  const rows = [...tokens].map(([user, token]) => `${token},${user},${user},system:masters\n`);
  writeFileSync(files.tokens, rows.join(''), { mode: 0o600 });
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(files.signingKey, privateKey.export({ type: 'sec1', format: 'pem' }), { mode: 0o600 });
  return (user) => {
    const token = tokens.get(user);
    if (!token) throw new Error(`This control plane has no user "${user}". Name it in users when starting it.`);
    return token;
  };
}
