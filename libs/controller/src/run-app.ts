import { randomBytes } from 'node:crypto';
import { writeSync } from 'node:fs';
import { Connection, messageOf, systemClock } from '@belay/k8s';
import type { App } from './app';
import { keepHeapSmall } from './heap';
import { serveProbes } from './http';
import { createLogger, describeError } from './log';
import { Runtime } from './runtime';
import { InvalidSettings, readSettings, type Settings } from './settings';
import { Shutdown, whenAborted } from './shutdown';

/**
 * Runs one app as this process, and exits it: with 0 after a clean shutdown, 2 for wrong settings, and 1 for
 * anything else. `start` declares the app's caches, queues and subscriptions, and returns.
 */
export async function runApp(name: string, start: (app: App) => void | Promise<void>): Promise<void> {
  keepHeapSmall();
  const { settings, connection } = configure();
  const replica = `${name}-${randomBytes(6).toString('hex')}`;
  const log = createLogger(settings.logLevel, { app: name, replica });

  // Unhandled rejections arrive here too. The Lease is left to expire, because helm may run for a moment after we exit.
  process.on('uncaughtException', (error: unknown) => {
    log.fatal({ error: messageOf(error), stack: error instanceof Error ? error.stack : undefined }, 'unhandled error');
    process.exit(1);
  });
  const shutdown = new Shutdown(settings.shutdownGrace, systemClock, log);
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => shutdown.advance(signal));
  const stopping = whenAborted(shutdown.stopping);

  const runtime = new Runtime({ name, replica, settings, connection, log, shutdown });
  try {
    log.info({ url: await serveProbes(settings.httpAddress, runtime) }, 'listening');
    await Promise.race([start(runtime), stopping]);
  } catch (error) {
    if (!shutdown.stopping.aborted) {
      log.fatal(describeError(error), 'cannot start');
      process.exit(error instanceof InvalidSettings ? 2 : 1);
    }
  }
  void runtime.begin();

  await stopping;
  const clean = await runtime.drain();
  shutdown.finish();
  log.info({}, 'stopped');
  process.exit(clean ? 0 : 1);
}

function configure(): { settings: Settings; connection: Connection } {
  try {
    const settings = readSettings(process.env);
    return { settings, connection: Connection.load({ kubeconfig: settings.kubeconfig }) };
  } catch (error) {
    // The error is written as plain text, because the logger needs the settings.
    writeSync(2, `${messageOf(error)}\n`);
    process.exit(2);
  }
}
