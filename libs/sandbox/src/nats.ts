import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { Child } from './process/child';
import { LOOPBACK, onFreePort } from './process/ports';

export interface Nats {
  readonly url: string;
  stop(): Promise<void>;
  /** Starts it again on the same port, stopping it first if it runs. `wipe` forgets every stream. */
  restart(options?: { wipe?: boolean }): Promise<void>;
  readonly running: boolean;
}

/** Who may connect. */
export interface NatsLogin {
  /** In nats-server's own syntax, as in `user: belay, password: $PASSWORD`. */
  user: string;
  /** The variables that it refers to. */
  env: Record<string, string>;
}

export interface NatsOptions {
  dir: string;
  login?: NatsLogin;
  /** With `login`: whether a client that shows no credentials at all gets in too. Wrong ones never do. */
  guests?: boolean;
  signal?: AbortSignal;
}

/** Starts nats-server with JetStream on loopback, with its store and log in `dir`. */
export async function startNats({ dir, login, guests = true, signal }: NatsOptions): Promise<Nats> {
  const { 'nats-server': command } = await ensurePrograms(['nats-server']);
  const store = join(dir, 'nats-store');
  const config = login ? ['--config', await writeConfig(dir, login, guests)] : [];

  let child: Child;
  const serveOn = async (port: number, signal?: AbortSignal): Promise<number> => {
    const args = [...config, '--addr', LOOPBACK, '--port', String(port), '--jetstream', '--store_dir', store];
    child = new Child({ name: 'nats-server', command, args, env: login?.env, logFile: join(dir, 'nats-server.log') });
    await child.waitUntil(() => child.output().includes('Listening for client connections'), signal);
    return port;
  };
  const port = await onFreePort((port) => serveOn(port, signal));

  const stop = async (): Promise<void> => {
    // NATS is shut down gracefully, because its store is read again after a restart.
    child.signal('SIGINT');
    await child.exited;
  };
  return {
    url: `nats://${LOOPBACK}:${port}`,
    stop,
    async restart({ wipe = false } = {}) {
      await stop();
      if (wipe) await rm(store, { recursive: true, force: true });
      await serveOn(port);
    },
    get running() {
      return child.running;
    },
  };
}

async function writeConfig(dir: string, { user }: NatsLogin, guests: boolean): Promise<string> {
  const file = join(dir, 'nats.conf');
  const users = [`{${user}}`, ...(guests ? ['{ user: guest }'] : [])];
  const lines = [`authorization { users: [${users.join(', ')}] }`, ...(guests ? ['no_auth_user: guest'] : [])];
  await mkdir(dir, { recursive: true });
  await writeFile(file, `${lines.join('\n')}\n`, { mode: 0o600 });
  return file;
}
