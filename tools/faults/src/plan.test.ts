import { Command } from 'commander';
import { expect, test } from 'vitest';
import { readPlan } from './plan';
import { writeScript } from './storm/script';
import { SCENARIO_NAMES } from './sweep/fault';

const plan = (...args: string[]) => readPlan(args, new Command().configureOutput({ writeErr: () => undefined }));

test('with no arguments, every scenario and a storm are run', () => {
  expect(plan()).toEqual({ names: SCENARIO_NAMES, storm: { seed: expect.any(Number), size: 300 } });
});

test('a replay runs only what it names', () => {
  expect(plan('storm', '--seed', '7', '--size', '20')).toEqual({ names: [], storm: { seed: 7, size: 20 } });
  expect(plan('delete/freeze/')).toEqual({ names: ['delete/freeze'], storm: undefined });
});

test.each([
  [['uninstall'], '"uninstall" is not storm'],
  [['--seed', 'x'], 'a whole number, 0 or more'],
  [['--size', '0'], 'a whole number, 1 or more'],
])('%j is refused', (args, message) => {
  expect(() => plan(...args)).toThrow(message);
});

test("a storm's steps follow from its seed, and even a short one has every kind of blow", () => {
  const script = (seed: number) => writeScript(seed, 20, ['deployer']);
  expect(script(1)).toEqual(script(1));
  expect(script(1)).not.toEqual(script(2));
  const blows = script(1).flatMap((step) => ('release' in step ? [] : step.do));
  expect(blows.sort()).toEqual([
    'crash',
    'freeze',
    'kill',
    'restart the API server',
    'start NATS',
    'stop NATS',
    'wipe NATS',
  ]);
});
