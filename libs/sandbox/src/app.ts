import { dirname, join } from 'node:path';
import type { AppName } from '@belay/api';
import { parseJson } from '@belay/k8s';
import { bundleOf } from '@belay/programs';
import { execa } from 'execa';
import * as z from 'zod';
import { Child } from './process/child';
import { LOOPBACK, onFreePort } from './process/ports';
import { probe } from './process/probe';

const logLineSchema = z.looseObject({ msg: z.string() });
export type LogLine = z.infer<typeof logLineSchema>;

export interface AppOptions {
  name: string;
  /** The path of its `main.mjs`, or of the entry point that `args` are for. */
  bundle: string;
  args?: readonly string[];
  /** What Node is given before the bundle. */
  nodeArgs?: readonly string[];
  /** The app's whole environment except PATH: KUBECONFIG and the BELAY_ settings. */
  env: Record<string, string | undefined>;
  logFile: string;
}

/**
 * Returns the image's entry point, which loads only the app's own bundle. Throws unless the CLI and the app are built.
 */
export function entryPointFor(appsDir: string, name: string): string {
  bundleOf(appsDir, name);
  return join(dirname(bundleOf(appsDir, 'cli')), 'launch.mjs');
}

/** The name of an app's Deployment, ServiceAccount and roles. */
export function deploymentOf(app: AppName | 'all'): string {
  return `belay-${app}`;
}

/** Calls `start` with what an app needs to be called by the API server: for the guard, a free port on loopback. */
export function withWebhookPort<T>(name: AppName | 'all', start: (env: AppOptions['env']) => Promise<T>): Promise<T> {
  if (name !== 'metadata-guard' && name !== 'all') return start({});
  return onFreePort((port) =>
    start({ BELAY_WEBHOOK_URL: `https://${LOOPBACK}:${port}`, BELAY_WEBHOOK_ADDRESS: undefined }),
  );
}

/** One process of one app. */
export class AppProcess extends Child {
  readonly name: string;
  private readonly givenUrl: string | undefined;

  /** Starts the process without waiting for it to be ready. */
  constructor({ name, bundle, args = [], nodeArgs = [], env, logFile }: AppOptions) {
    // Without a KUBECONFIG, the app would connect to the cluster of whoever runs the sandbox.
    if (!env.KUBECONFIG) throw new Error(`The ${name} app needs a KUBECONFIG to run in the sandbox.`);
    super({ name, command: process.execPath, args: [...nodeArgs, bundle, ...args], env, logFile });
    this.name = name;
    this.givenUrl = /:[1-9]\d*$/.test(env.BELAY_HTTP_ADDRESS ?? '') ? `http://${env.BELAY_HTTP_ADDRESS}` : undefined;
  }

  /** Where it serves `/readyz` and `/metrics`: on the port that it was given, or else the one it has logged. */
  get url(): string | undefined {
    return this.givenUrl ?? z.string().safeParse(this.logs().find((line) => line.msg === 'listening')?.url).data;
  }

  /** Waits until `/readyz` passes. If it exits or hangs instead, the error has the end of its log. */
  async ready(signal?: AbortSignal): Promise<void> {
    await this.waitUntil(async () => {
      const { url } = this;
      return url !== undefined && (await probe(new URL('/readyz', url).href)) !== undefined;
    }, signal);
  }

  /** Returns the JSON lines of the app's output. */
  logs(): LogLine[] {
    const lines = this.output().split('\n');
    return lines.flatMap((line) => logLineSchema.safeParse(parseJson(line)).data ?? []);
  }

  /** Asks it to shut down, as the kubelet does, and resolves with how it ended. */
  stop(): Promise<string> {
    this.signal('SIGTERM');
    this.thaw();
    return this.exited;
  }

  /** Kills it as a node's failure would: its helm processes get no chance to record anything either. */
  async crash(): Promise<void> {
    if (!this.running) return;
    // A frozen app starts no more helm processes and reaps none, so their pids cannot be reused before the kill.
    this.freeze();
    const { stdout } = await execa('ps', ['-A', '-o', 'pid=', '-o', 'ppid=']);
    for (const [pid, parent] of stdout.split('\n').map((line) => line.trim().split(/\s+/).map(Number))) {
      if (pid && parent === this.pid) process.kill(pid, 'SIGKILL');
    }
    await this.kill();
  }

  /** Suspends the process with SIGSTOP. A helm that it started keeps running. */
  freeze(): void {
    this.signal('SIGSTOP');
  }

  thaw(): void {
    this.signal('SIGCONT');
  }
}

/** Starts an app and waits until it is ready. */
export async function startApp(options: AppOptions & { signal?: AbortSignal }): Promise<AppProcess> {
  const app = new AppProcess(options);
  await app.ready(options.signal);
  return app;
}
