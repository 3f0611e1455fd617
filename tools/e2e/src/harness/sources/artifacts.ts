import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { LOOPBACK } from '@belay/sandbox';
import { deferred } from '../deferred';

/** What a source's status says of its artifact. */
export interface SourceArtifact {
  path: string;
  url: string;
  revision: string;
  digest: string;
  lastUpdateTime: string;
}

/** The address that sources advertise. It serves what is stored here, and passes the rest on to the real controller. */
export interface ArtifactServer {
  readonly host: string;
  /** Where the real source-controller listens, if it runs. */
  upstream?: string;
  store(path: string, content: Buffer, revision: string): SourceArtifact;
  /** How many requests there were for paths that hold this text. */
  count(part: string): number;
  /** Holds the next request for a path that holds this text, until `expire` answers it as for an artifact that is gone. */
  holdNext(part: string): { arrived: Promise<void>; expire(): void };
  stop(): Promise<void>;
}

export const sha256Of = (content: Buffer): string => `sha256:${createHash('sha256').update(content).digest('hex')}`;

export async function startArtifactServer(): Promise<ArtifactServer> {
  const files = new Map<string, Buffer>();
  const asked: string[] = [];
  const holds = new Map<string, () => Promise<void>>();

  async function contentAt(path: string): Promise<Buffer | undefined> {
    asked.push(path);
    for (const [part, wait] of holds)
      if (path.includes(part) && holds.delete(part)) return wait().then(() => undefined);
    if (files.has(path) || !self.upstream) return files.get(path);
    const response = await fetch(`http://${self.upstream}/${path}`);
    return response.ok ? Buffer.from(await response.arrayBuffer()) : undefined;
  }
  const server = createServer((request, response) => {
    contentAt(decodeURIComponent(request.url ?? '/').slice(1)).then(
      (content) => response.writeHead(content ? 200 : 404).end(content),
      () => response.destroy(),
    );
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const host = `${LOOPBACK}:${(server.address() as AddressInfo).port}`;

  const self: ArtifactServer = {
    host,
    store(path, content, revision) {
      files.set(path, content);
      const lastUpdateTime = new Date().toISOString();
      return { path, url: `http://${host}/${path}`, revision, digest: sha256Of(content), lastUpdateTime };
    },
    count: (part) => asked.filter((path) => path.includes(part)).length,
    holdNext(part) {
      const [arrived, expired] = [deferred(), deferred()];
      holds.set(part, () => (arrived.resolve(), expired.promise));
      return { arrived: arrived.promise, expire: () => expired.resolve() };
    },
    async stop() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
  return self;
}
