import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '@belay/k8s';
import { AppProcess, startApp, type AppOptions } from './app';
import { LOOPBACK, onFreePort } from './process/ports';

const RESTART = { base: 250, max: 10_000 };
/** An app that ran this long starts its back-off afresh. */
const STABLE_AFTER = 30_000;
/** How long an app may take to stop before it is killed. */
const KILL_AFTER = 5_000;

export interface Supervised {
  /** The process that runs now, or that has just ended. */
  current(): AppProcess;
  stop(): Promise<void>;
}

/** Starts an app and waits until it is ready. From then on it is started again whenever it ends, as in a Pod. */
export async function supervise(
  given: AppOptions,
  { signal, onExit }: { signal?: AbortSignal; onExit: (how: string) => void },
): Promise<Supervised> {
  let options = given;
  // The port is chosen here, because at a quiet BELAY_LOG_LEVEL the app would not log its own choice.
  let app = await onFreePort((port) => {
    options = { ...given, env: { ...given.env, BELAY_HTTP_ADDRESS: `${LOOPBACK}:${port}` } };
    return startApp({ ...options, signal });
  });
  const stopping = new AbortController();

  const keepRunning = async (): Promise<void> => {
    for (let failures = 1; ; failures++) {
      const started = performance.now();
      const how = await app.exited;
      if (stopping.signal.aborted) return;
      onExit(how);
      if (performance.now() - started > STABLE_AFTER) failures = 1;
      await sleep(backoff(failures, RESTART), undefined, { signal: stopping.signal }).catch(() => {});
      if (stopping.signal.aborted) return;
      app = new AppProcess(options);
    }
  };
  const running = keepRunning();

  return {
    current: () => app,
    async stop() {
      stopping.abort();
      const killTimer = setTimeout(() => void app.kill(), KILL_AFTER);
      await app.stop();
      clearTimeout(killTimer);
      await running;
    },
  };
}
