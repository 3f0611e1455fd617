import { AWAITING_STAGE_ANNOTATION, SET_ANNOTATION, SET_LABEL } from '@belay/api';
import { isHeld } from '@belay/rollout';
import { expect, test } from 'vitest';
import { CommandLines } from '../command-lines';
import { STEERINGS } from '../steering/steerings';
import { explain } from '../why/explain';
import { facts, release } from '../why/facts.fixture';

function member({ annotations = {}, ...fields }) {
  const metadata = {
    labels: { [SET_LABEL.set]: 'web' },
    annotations: { [SET_ANNOTATION.cluster]: 'east', ...annotations },
  };
  return release({ name: 'web.east', reason: 'Failed', metadata, ...fields });
}

const held = member({
  annotations: { [AWAITING_STAGE_ANNOTATION]: 'true' },
  spec: { suspend: true },
  state: 'paused',
  reason: 'AwaitingStage',
});

function steer(verb, before, isByName) {
  const steering = STEERINGS.find((each) => each.verb === verb);
  const asked = { session: { run: new CommandLines([]) }, isByName };
  const changed = steering.change(before, asked);
  const after = changed ?? before;
  return { after, said: steering.outcome({ before, after, isWritten: changed !== undefined }, asked) };
}

const commandsFor = (each) =>
  explain(facts({ release: each }), new CommandLines([])).actions.flatMap(({ commands }) => commands);

test.for([
  ['resume', false, { suspend: true, isHeld: true }, 'Only a resume by name'],
  ['resume', true, { suspend: undefined, isHeld: false }, 'ahead of its stage'],
  ['suspend', false, { suspend: true, isHeld: true }, 'belay suspend releaseset/web -n shop'],
  ['suspend', true, { suspend: true, isHeld: false }, 'is suspended.'],
])('%s takes a Release from the rollout that holds it only by name: %s', ([verb, isByName, expected, words]) => {
  const { after, said } = steer(verb, held, isByName);
  expect({ suspend: after.spec.suspend, isHeld: isHeld(after) }).toEqual(expected);
  expect(said).toContain(words);
});

test('a Release that waits for its stage is not to be resumed', () => {
  expect(commandsFor(held)).toEqual(['belay why releaseset/web -n shop']);
});

test.for(['HelmFailed', 'ObjectExists', 'ChartUnavailable'])(
  "for a set's Release with the cause %s, the advice is not an edit that the set would undo",
  (type) => {
    const commands = commandsFor(member({ cause: { type } }));
    expect(commands).toContain('kubectl edit releaseset/web -n shop');
    expect(commands.join('\n')).not.toMatch(/(edit|patch) releases\./);
  },
);

test('giving up on one cluster changes the deletion policy of no other', () => {
  expect(commandsFor(member({ cause: { type: 'ClusterChanged' } }))).toContainEqual(
    expect.stringMatching(/patch releases\.belay\.dev web\.east .*Orphan/),
  );
});

test.for([
  [{ name: 'db' }, true],
  [{ name: 'db', revision: 'abc' }, false],
  [{ name: 'db', version: '1.0.0' }, false],
])('a retry promises a new version only to a Release that follows its entry: %j', ([catalogRef, isPromised]) => {
  const before = release({ state: 'ready', reason: 'Deployed', spec: { chart: { catalogRef } } });
  expect(steer('retry', before, true).said.includes('new version')).toBe(isPromised);
});
