// When a hook that has succeeded may run again. These tests give the checker a made-up audit log.
import { expect, test } from 'vitest';
import { Log } from './log.fixture';

const STEPS = {
  uninstall: (log, ms) => log.revision(ms, 1, 'uninstalling', 'deployer-other'),
  repair: (log, ms) => log.revision(ms, 1, 'failed', 'deployer-other'),
  'hand over': (log, ms) => log.owner(ms, 'next'),
  'hand back': (log, ms) => log.owner(ms, 'web'),
};

test.each([
  ['pre-delete', [], true],
  ['pre-delete', ['repair', 'uninstall'], true],
  ['pre-delete', ['hand over', 'hand back'], true],
  ['pre-delete', ['hand over', 'uninstall', 'hand back'], true],
  ['pre-delete', ['hand over', 'hand back', 'repair', 'uninstall'], true],
  ['pre-delete', ['hand over'], false],
  ['pre-delete', ['hand over', 'repair', 'hand back', 'uninstall'], false],
  ['pre-upgrade', ['hand over', 'repair', 'hand back'], true],
])('a %s hook that runs again after %j is a violation: %s', (event, steps, isViolation) => {
  const log = new Log();
  log.deploy(0, 1);
  STEPS.uninstall(log, 100);
  log.hook(200, event);
  steps.forEach((step, index) => STEPS[step](log, 300 + index * 100));
  log.hook(1000, event);
  expect(log.violations().filter((each) => each.includes('had succeeded'))).toHaveLength(isViolation ? 1 : 0);
});
