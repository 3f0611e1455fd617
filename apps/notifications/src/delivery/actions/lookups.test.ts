import { setImmediate as settled } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { fairLookups } from './lookups';

test('names that got no answer take turns, and hold up no other', async () => {
  const open: { name: string; end: (code?: string) => void }[] = [];
  const resolve = fairLookups(
    (name) => new Promise((answer, fail) => open.push({ name, end: (code) => (code ? fail({ code }) : answer([])) })),
  );
  /** Asks for the names, ends the lookups that are then under way with these codes, and returns their names. */
  const round = async (names: string[], codes: Record<string, string> = {}) => {
    for (const name of names) resolve(name, {}).catch(() => undefined);
    await settled();
    const started = open.splice(0);
    for (const { name, end } of started) end(codes[name]);
    await settled();
    return started.map(({ name }) => name).sort();
  };
  const all = ['dead', 'down', 'typo', 'well'];

  expect(await round([...all, 'dead'], { dead: 'EAI_AGAIN', down: 'EAI_AGAIN', typo: 'ENOTFOUND' })).toEqual(all);
  expect(await round(all, { dead: 'EAI_AGAIN' })).toEqual(['dead', 'typo', 'well']);
  expect(await round(['dead', 'down'])).toEqual(['down']);
  expect(await round(['down'])).toEqual(['dead', 'down']);
});
