import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { freePort, LOOPBACK, onFreePort } from './ports';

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

test('a port is not given out again, though nothing listens on it', async () => {
  // So many independent draws would repeat about ten ports.
  const ports = [];
  while (ports.length < 500) ports.push(await freePort());
  expect(new Set(ports).size).toBe(ports.length);
});

test('no other failure is tried again', async () => {
  const start = vi.fn().mockRejectedValue(new Error('unknown flag'));
  await expect(onFreePort(start)).rejects.toThrow('unknown flag');
  expect(start).toHaveBeenCalledOnce();
});
