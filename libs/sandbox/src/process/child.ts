import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const START_DEADLINE = 120_000;
const POLL = 50;
const TAIL_LINES = 20;

export interface ChildOptions {
  name: string;
  command: string;
  args: string[];
  /** The whole environment, but for PATH: nothing else is inherited, least of all KUBECONFIG. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** Both output streams are appended here. */
  logFile: string;
}

/** A program that cannot outlive this process, and that a terminal's Ctrl-C does not reach. */
export class Child {
  /** Resolves with how it ended, as in "exited with status 1". Never rejects. */
  readonly exited: Promise<string>;
  private readonly process: ChildProcess;
  private readonly logStart: number;
  private ending: string | undefined;

  constructor(private readonly options: ChildOptions) {
    mkdirSync(dirname(options.logFile), { recursive: true });
    const log = openSync(options.logFile, 'a');
    this.logStart = fstatSync(log).size;
    this.process = spawnTiedToParent(options, log);
    closeSync(log);
    this.exited = new Promise((resolve) => {
      const end = (how: string): void => resolve((this.ending ??= how));
      this.process.on('error', (error) => end(`could not be started (${error.message})`));
      this.process.on('exit', (code, signal) => end(signal ? `was ended by ${signal}` : `exited with status ${code}`));
    });
  }

  get pid(): number | undefined {
    return this.process.pid;
  }

  get running(): boolean {
    return this.ending === undefined;
  }

  /** What this run has written so far. */
  output(): string {
    return readFileSync(this.options.logFile).subarray(this.logStart).toString();
  }

  signal(signal: NodeJS.Signals): void {
    this.process.kill(signal);
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL');
    await this.exited;
  }

  /** Polls `check` until it gives something. Kills the program and throws on its exit, a timeout or an abort. */
  async waitUntil<T>(
    check: () => T | false | undefined | Promise<T | false | undefined>,
    signal?: AbortSignal,
  ): Promise<T> {
    const deadline = performance.now() + START_DEADLINE;
    try {
      for (;;) {
        const result = await check();
        if (this.ending) throw this.failure(this.ending);
        if (result) return result;
        if (performance.now() > deadline) throw this.failure(`did not come up within ${START_DEADLINE / 1000}s`);
        await sleep(POLL, undefined, { signal });
      }
    } catch (error) {
      await this.kill();
      throw error;
    }
  }

  private failure(what: string): Error {
    const tail = this.output().trimEnd().split('\n').slice(-TAIL_LINES).join('\n');
    return new Error(`${this.options.name} ${what}. Its log, ${this.options.logFile}, ends with:\n${tail}`);
  }
}

let hasSetpriv: boolean | undefined;

function spawnTiedToParent({ command, args, env, cwd }: ChildOptions, log: number): ChildProcess {
  // The option is tested by running it, because BusyBox has a setpriv that lacks it.
  hasSetpriv ??= spawnSync('setpriv', ['--pdeathsig', 'KILL', 'true']).status === 0;
  const start = (file: string, argv: string[]): ChildProcess =>
    spawn(file, argv, { cwd, env: { PATH: process.env.PATH, ...env }, stdio: ['ignore', log, log], detached: true });
  if (hasSetpriv) return start('setpriv', ['--pdeathsig', 'KILL', '--', command, ...args]);

  const child = start(command, args);
  if (child.pid === undefined) return child;
  // However this process ends, the pipe closes, and the shell that was reading it kills the child's group.
  const watchdog = spawn('/bin/sh', ['-c', 'read -r _; kill -s KILL -- "-$0"', String(child.pid)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  child.on('exit', () => watchdog.kill('SIGKILL'));
  return child;
}
