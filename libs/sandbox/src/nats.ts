import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Child } from './process/child';
import { LOOPBACK, onFreePort } from './process/ports';
import { ensurePrograms } from './programs';

export interface Nats {
  readonly url: string;
  stop(): Promise<void>;
  /** Starts it again on the same port, stopping it first if it runs. `wipe` forgets every stream. */
  restart(options?: { wipe?: boolean }): Promise<void>;
  readonly running: boolean;
}

/** Starts nats-server with JetStream on loopback, with its store and log in `dir`. */
export async function startNats({ dir, signal }: { dir: string; signal?: AbortSignal }): Promise<Nats> {
  const { 'nats-server': command } = await ensurePrograms(['nats-server']);
  const store = join(dir, 'nats-store');

  let child: Child;
  const serveOn = async (port: number, signal?: AbortSignal): Promise<number> => {
    const args = ['--addr', LOOPBACK, '--port', String(port), '--jetstream', '--store_dir', store];
    child = new Child({ name: 'nats-server', command, args, logFile: join(dir, 'nats-server.log') });
    await child.waitUntil(() => child.output().includes('Listening for client connections'), signal);
    return port;
  };
  const port = await onFreePort((port) => serveOn(port, signal));

  const stop = async (): Promise<void> => {
    // Not a kill: the store is read again after a restart.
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
