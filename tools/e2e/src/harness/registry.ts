import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { Child, LOOPBACK, onFreePort } from '@belay/sandbox';
import { hashSync } from 'bcryptjs';
import { stringify } from 'yaml';

const CHEAPEST_BCRYPT = 4;

export interface RegistryOptions {
  dir: string;
  /** Require this login. */
  auth?: { username: string; password: string };
  /** Serve HTTPS. A control plane's `tls` fits. */
  tls?: { certFile: string; keyFile: string };
}

export interface Registry {
  /** `127.0.0.1:PORT` */
  readonly host: string;
  /** Its log so far, with a line for each request. */
  log(): string;
  stop(): Promise<void>;
}

/** Starts an OCI registry on loopback, with its configuration, store and log in `dir`. */
export async function startRegistry({ auth, tls, ...options }: RegistryOptions): Promise<Registry> {
  const { registry: command } = await ensurePrograms(['registry']);
  const dir = resolve(options.dir);
  mkdirSync(dir, { recursive: true });
  const htpasswd = join(dir, 'htpasswd');
  if (auth) writeFileSync(htpasswd, `${auth.username}:${hashSync(auth.password, CHEAPEST_BCRYPT)}\n`);

  return onFreePort(async (port) => {
    const host = `${LOOPBACK}:${port}`;
    const config = join(dir, 'registry.yaml');
    writeFileSync(
      config,
      stringify({
        version: 0.1,
        storage: { filesystem: { rootdirectory: join(dir, 'registry-store') } },
        http: { addr: host, tls: tls && { certificate: tls.certFile, key: tls.keyFile } },
        auth: auth && { htpasswd: { realm: 'sandbox', path: htpasswd } },
      }),
    );
    const child = new Child({
      name: 'registry',
      command,
      args: ['serve', config],
      // Version 3 would otherwise send traces to a collector.
      env: { OTEL_TRACES_EXPORTER: 'none' },
      logFile: join(dir, 'registry.log'),
    });
    await child.waitUntil(() => child.output().includes(`listening on ${host}`));
    return { host, log: () => child.output(), stop: () => child.kill() };
  });
}
