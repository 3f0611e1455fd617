import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// These ports are below the range for outgoing connections, which could otherwise take a stopped server's port.
const FIRST_PORT = 20_000;
const LAST_PORT = 32_000;
const ATTEMPTS = 5;

/**
 * A port that was given out may be free and still be in use: a stopped server comes back on it, and a client that
 * cached a chart from it would take the next server there for the same one. So each comes up once, until all have.
 */
const untried: number[] = [];

export async function freePort(): Promise<number> {
  for (;;) {
    if (untried.length === 0) for (let port = FIRST_PORT; port < LAST_PORT; port++) untried.push(port);
    const [port] = untried.splice(randomInt(untried.length), 1) as [number];
    if (await canListen(port)) return port;
  }
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const server = createServer();
    server.on('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(false) : reject(error),
    );
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}

/** Starts a server on a free port, and again on another if someone took that one before the server could. */
export async function onFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(await freePort());
    } catch (error) {
      const taken = error instanceof Error && error.message.includes('address already in use');
      if (!taken || attempt === ATTEMPTS) throw error;
    }
  }
}
