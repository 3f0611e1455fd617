// For tests: a machine with an empty cache and a PATH that holds only what the test puts there.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { ProgramName } from './catalog';
import { ensurePrograms } from './ensure';
import { readSettings } from './settings';

export class FakeMachine {
  readonly root = mkdtempSync(join(tmpdir(), "belay's programs-"));
  readonly progress: string[] = [];
  readonly env: NodeJS.ProcessEnv = {
    PATH: join(this.root, 'bin'),
    BELAY_CACHE_DIR: join(this.root, 'cache'),
    // A test that adds "releases" also sets a mirror on loopback.
    BELAY_INSTALL_FROM: 'conda,apt',
    ROOT: this.root,
  };
  readonly cache = readSettings(this.env).cache;

  constructor() {
    onTestFinished(() => rmSync(this.root, { recursive: true, force: true }));
  }

  /** Writes a shell script that records its calls. It can use the real PATH, and this machine's folder as $ROOT. */
  script(path: string, body: string): string {
    const file = join(this.root, path);
    const preamble = `#!/bin/sh\nset -e\nPATH='${process.env['PATH']}'\necho "\${0##*/} $*" >> "$ROOT/calls"\n`;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${preamble}${body}\n`, { mode: 0o755 });
    return file;
  }

  /** A conda-like manager whose every package is the folder `package`. `first` runs before it fills an environment. */
  conda(name = 'micromamba', first = ''): void {
    const body = [
      '[ "$1" = create ] || exit 0',
      first,
      'while [ "$1" != --prefix ]; do shift; done',
      'mkdir -p "$2" && cp -R "$ROOT/package" "$2/bin"',
    ];
    this.script(`bin/${name}`, body.join('\n'));
  }

  calls(containing = ''): string[] {
    const log = join(this.root, 'calls');
    return (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : []).filter((call) =>
      call.includes(containing),
    );
  }

  cached(): string[] {
    return existsSync(this.cache) ? readdirSync(this.cache) : [];
  }

  ensure<P extends ProgramName>(names: P[], signal?: AbortSignal): Promise<Record<P, string>> {
    return ensurePrograms(names, { env: this.env, signal, onProgress: (line) => this.progress.push(line) });
  }
}
