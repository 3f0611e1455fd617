import { Command } from 'commander';
import { expect, test } from 'vitest';
import { readPlan } from './plan';
import { drawSchedule } from './random/schedule';
import { SCENARIO_NAMES } from './exhaustive/fault';

const plan = (...args: string[]) => readPlan(args, new Command().configureOutput({ writeErr: () => undefined }));

test('with no arguments, every scenario and a random fault run are run', () => {
  expect(plan()).toEqual({ names: SCENARIO_NAMES, random: { seed: expect.any(Number), size: 300 } });
});

test('a replay runs only what it names', () => {
  expect(plan('storm', '--seed', '7', '--size', '20')).toEqual({ names: [], random: { seed: 7, size: 20 } });
  expect(plan('delete/freeze/')).toEqual({ names: ['delete/freeze'], random: undefined });
});

test.each([
  [['uninstall'], '"uninstall" is not storm'],
  [['--seed', 'x'], 'a whole number, 0 or more'],
  [['--size', '0'], 'a whole number, 1 or more'],
])('%j is refused', (args, message) => {
  expect(() => plan(...args)).toThrow(message);
});

test('a schedule follows from its seed, and even a short one has every kind of fault', () => {
  const schedule = (seed: number) => drawSchedule(seed, 20, ['deployer']);
  expect(schedule(1)).toEqual(schedule(1));
  expect(schedule(1)).not.toEqual(schedule(2));
  const faults = schedule(1).flatMap((step) => ('release' in step ? [] : step.do));
  expect(faults.sort()).toEqual([
    'crash',
    'crash',
    'freeze',
    'restart the API server',
    'start NATS',
    'stop NATS',
    'wipe NATS',
  ]);
});
