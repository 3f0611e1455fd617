// What a test can read of a running app: its log, and its HTTP endpoints.
import type { App } from '@belay/sandbox';
import { expect } from 'vitest';
import { eventually } from '../harness';

export const lines = (app: App, msg: string): ReturnType<App['logs']> => app.logs().filter((line) => line.msg === msg);
export const logged = (app: App, fields: object): Promise<unknown> =>
  eventually(() => expect(app.logs()).toContainEqual(expect.objectContaining(fields)));
export const nameOf = (app: App): string => app.logs()[0]?.replica as string;

export async function get(app: App, path: string): Promise<{ status: number; body: string }> {
  await logged(app, { msg: 'listening' });
  const response = await fetch(`${app.url}${path}`);
  return { status: response.status, body: await response.text() };
}

export const metric = (app: App, line: string): Promise<unknown> =>
  eventually(async () => expect((await get(app, '/metrics')).body.split('\n')).toContain(line));
