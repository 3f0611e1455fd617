import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { unpack } from '@belay/charts';
import { LOOPBACK } from '@belay/sandbox';
import { execa } from 'execa';
import type { PackagedChart } from '../charts';

/** A Git repository with the branch `main`, served on loopback. */
export interface GitRepository {
  readonly url: string;
  /** Commits a chart's files as the folder `chart`, and returns the commit. */
  commit(chart: PackagedChart): Promise<string>;
  stop(): Promise<void>;
}

const SERVICE = 'git-upload-pack';
const AUTHOR = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];

/** Runs git without the configuration of whoever runs the tests. */
export async function git(cwd: string, args: string[], input?: Buffer): Promise<Buffer> {
  const env = { PATH: process.env.PATH, HOME: cwd, GIT_CONFIG_NOSYSTEM: '1' };
  const options = { cwd, env, extendEnv: false, input, encoding: 'buffer', stripFinalNewline: false } as const;
  return Buffer.from((await execa('git', args, options)).stdout);
}

export async function startGitRepository(parent: string): Promise<GitRepository> {
  const dir = mkdtempSync(join(parent, 'git-'));
  await git(dir, ['init', '--quiet', '--initial-branch=main']);

  /** Git's smart HTTP protocol: a GET for the references, and a POST for the objects. */
  async function answer(request: IncomingMessage): Promise<[type: string, body: Buffer]> {
    const args = ['upload-pack', '--stateless-rpc', '.'];
    if (request.method === 'POST') {
      const body = await buffer(request);
      return ['result', await git(dir, args, request.headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body)];
    }
    const references = await git(dir, [...args, '--advertise-refs']);
    return ['advertisement', Buffer.concat([Buffer.from(`001e# service=${SERVICE}\n0000`), references])];
  }
  const server = createServer((request, response) => {
    answer(request).then(
      ([type, body]) => response.writeHead(200, { 'content-type': `application/x-${SERVICE}-${type}` }).end(body),
      // upload-pack fails on the first request of a shallow clone, after it has printed the whole answer.
      ({ stdout }: { stdout?: Uint8Array }) =>
        response.writeHead(200, { 'content-type': `application/x-${SERVICE}-result` }).end(stdout),
    );
  });
  await once(server.listen(0, LOOPBACK), 'listening');

  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/charts.git`,
    async commit({ archive }) {
      rmSync(join(dir, 'chart'), { recursive: true, force: true });
      for await (const { path, content } of unpack(archive)) {
        mkdirSync(dirname(join(dir, 'chart', path)), { recursive: true });
        writeFileSync(join(dir, 'chart', path), content);
      }
      await git(dir, ['add', '--all', '--force']);
      await git(dir, [...AUTHOR, 'commit', '--quiet', '--allow-empty', '--message=Change the chart']);
      return (await git(dir, ['rev-parse', 'HEAD'])).toString().trim();
    },
    async stop() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
