import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import type { TestContext } from 'vitest';
import { eventually } from '../harness';

/** Runs a nats-server without JetStream until the test ends. Returns its host and port. */
export async function startPlainServer({ onTestFinished }: TestContext, ...flags: string[]): Promise<string> {
  const programs = await ensurePrograms(['nats-server']);
  const server = execa(programs['nats-server'], ['--addr', '127.0.0.1', '--port', '-1', ...flags], { reject: false });
  onTestFinished(async () => {
    server.kill();
    await server;
  });
  let output = '';
  server.stderr.on('data', (chunk: Buffer) => (output += chunk.toString()));
  return eventually(() => /client connections on (\S+)\s/.exec(output)?.[1] ?? false);
}
