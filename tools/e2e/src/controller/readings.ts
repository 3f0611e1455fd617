// What a test can read of a running app: its log, and its HTTP endpoints.
import type { AppProcess } from '@belay/sandbox';
import { expect } from 'vitest';
import { eventually } from '../harness';

export const lines = (app: AppProcess, msg: string): ReturnType<AppProcess['logs']> =>
  app.logs().filter((line) => line.msg === msg);
export const logged = (app: AppProcess, fields: object): Promise<unknown> =>
  eventually(() => expect(app.logs()).toContainEqual(expect.objectContaining(fields)));
export const nameOf = (app: AppProcess): string => app.logs()[0]?.replica as string;

export async function get(app: AppProcess, path: string): Promise<{ status: number; body: string }> {
  await logged(app, { msg: 'listening' });
  const response = await fetch(`${app.url}${path}`);
  return { status: response.status, body: await response.text() };
}

export const metric = (app: AppProcess, line: string): Promise<unknown> =>
  eventually(async () => expect((await get(app, '/metrics')).body.split('\n')).toContain(line));
