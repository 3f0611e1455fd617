import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** One start of helm by an app. */
export interface HelmRun {
  app: string;
  /** Which process of that app, as `deployer-2`. */
  replica: string;
  pid: number;
  /** `install`, `upgrade`, `uninstall`, `version` and so on. */
  command: string;
  args: string[];
}

const FIELD = '\x1f';
const RECORD = '\x1e';

const quote = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** Records every helm run of every app, in the order that they started. */
export class HelmRunLog {
  private readonly file: string;

  constructor(private readonly dir: string) {
    this.file = join(dir, 'helm-runs');
    this.forget();
  }

  /** Writes a script for BELAY_HELM that notes its arguments and then becomes `helm`, so signals reach it as usual. */
  wrap(helm: string, app: string, replica: string): string {
    const path = join(this.dir, `${replica}-helm`);
    const script = [
      '#!/bin/sh',
      `note() { IFS='${FIELD}'; printf '%s${RECORD}' "$*" >> ${quote(this.file)}; }`,
      `note ${quote(app)} ${quote(replica)} "$$" "$@"`,
      // Collecting garbage is a fifth of a small run's CPU.
      'export GOGC=400 GOMAXPROCS=1',
      `exec ${quote(helm)} "$@"`,
    ];
    writeFileSync(path, script.join('\n') + '\n', { mode: 0o755 });
    return path;
  }

  runs(): HelmRun[] {
    const records = readFileSync(this.file, 'utf8').split(RECORD).slice(0, -1);
    return records.map((record) => {
      const [app = '', replica = '', pid, ...args] = record.split(FIELD);
      return { app, replica, pid: Number(pid), command: args[0] ?? '', args };
    });
  }

  forget(): void {
    writeFileSync(this.file, '');
  }
}
