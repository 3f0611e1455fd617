import { randomBytes } from 'node:crypto';
import { writeSync } from 'node:fs';
import { EventBus } from '@belay/events';
import { Connection, messageOf, systemClock } from '@belay/k8s';
import type { App } from './app';
import { keepHeapSmall } from './heap';
import { serveProbes } from './http';
import { createLogger, describeError } from './log';
import { RunningApp } from './running-app';
import { InvalidSettings, readSettings, type Settings } from './settings';
import { SharedCaches } from './shared-caches';
import { Shutdown, whenAborted } from './shutdown';

interface AppDefinition {
  name: string;
  start: (app: App) => void | Promise<void>;
}

/** Set while `runApps` loads the apps' entry points. */
let collected: AppDefinition[] | undefined;

/**
 * Runs one app as this process, and exits it: with 0 after a clean shutdown, 2 for wrong settings, and 1 for
 * anything else. `start` declares the app's caches, queues and subscriptions, and returns.
 */
export async function runApp(name: string, start: AppDefinition['start']): Promise<void> {
  if (collected) collected.push({ name, start });
  else await run([{ name, start }]);
}

/** Runs several apps as this process. Each of `mains` loads an entry point that calls `runApp`. */
export async function runApps(mains: readonly (() => Promise<unknown>)[]): Promise<void> {
  collected = [];
  for (const main of mains) await main();
  await run(collected);
}

async function run(definitions: readonly AppDefinition[]): Promise<void> {
  keepHeapSmall();
  const { settings, connection } = configure();
  const id = randomBytes(6).toString('hex');
  const loggerOf = (app: string): App['log'] => createLogger(settings.logLevel, { app, replica: `${app}-${id}` });
  const alone = definitions.length === 1 ? definitions[0] : undefined;
  const log = loggerOf(alone?.name ?? 'all');

  // Unhandled rejections arrive here too. The Lease is left to expire, because helm may run for a moment after we exit.
  process.on('uncaughtException', (error: unknown) => {
    log.fatal({ error: messageOf(error), stack: error instanceof Error ? error.stack : undefined }, 'unhandled error');
    process.exit(1);
  });
  const shutdown = new Shutdown(settings.shutdownGrace, systemClock, log);
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => shutdown.advance(signal));
  const stopping = whenAborted(shutdown.stopping);

  const { natsUrl: url, natsCredentials: credentials } = settings;
  const sharedBus = alone ? undefined : new EventBus({ url, credentials, source: `/belay/all/all-${id}`, log });
  const caches = new SharedCaches(shutdown.finished);
  const shared = { settings, connection, shutdown, caches, sharedBus };
  const entries = definitions.map(({ name, start }) => ({
    start,
    app: new RunningApp({ ...shared, name, replica: `${name}-${id}`, log: loggerOf(name) }),
  }));
  const apps = entries.map(({ app }) => app);
  // A shared cache must not list before every app listens to it.
  if (alone) caches.run();
  try {
    log.info({ url: await serveProbes(settings.httpAddress, apps) }, 'listening');
    await Promise.race([Promise.all(entries.map(async ({ start, app }) => start(app))), stopping]);
  } catch (error) {
    if (!shutdown.stopping.aborted) {
      log.fatal(describeError(error), 'cannot start');
      process.exit(error instanceof InvalidSettings ? 2 : 1);
    }
  }
  caches.run();
  for (const app of apps) void app.begin();

  await stopping;
  const haveStopped = await Promise.all(apps.map((app) => app.drain()));
  await sharedBus?.close();
  shutdown.finish();
  log.info({}, 'stopped');
  process.exit(haveStopped.includes(false) ? 1 : 0);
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
