import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LOOPBACK, onFreePort } from './ports';

async function listen(port) {
  const server = createServer();
  await once(server.listen(port, LOOPBACK), 'listening');
  onTestFinished(() => void server.close());
  return port;
}

test('a port that is taken between choosing and binding is replaced', async () => {
  let taken;
  const port = await onFreePort(async (port) => {
    taken ??= await listen(port);
    return listen(port);
  });
  expect(port).not.toBe(taken);
});

test('no other failure is tried again', async () => {
  const start = vi.fn().mockRejectedValue(new Error('unknown flag'));
  await expect(onFreePort(start)).rejects.toThrow('unknown flag');
  expect(start).toHaveBeenCalledOnce();
});
