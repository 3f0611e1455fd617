import { expect, test } from 'vitest';
import { continuationOf } from './completion/candidates';
import { createProgram } from './program';

const program = createProgram();

function helpOf(command) {
  let text = '';
  command.configureOutput({ writeOut: (piece) => (text += piece) }).outputHelp();
  return text;
}

test.each([program, ...program.commands].map((command) => [command.name(), command]))(
  'the help of %s has examples, and they use only flags that exist',
  (_, command) => {
    const [, examples = ''] = helpOf(command).split('\nExamples:\n');
    const calls = [...examples.matchAll(/(?<![\w-])belay ([a-z]+)([^|)\n]*)/g)];
    expect(calls.length).toBeGreaterThan(0);
    for (const [, name, rest] of calls) {
      const flags = program.commands
        .find((each) => each.name() === name)
        .options.flatMap(({ long, short }) => [long, short]);
      expect(flags).toEqual(expect.arrayContaining(rest.split(' ').filter((word) => /^-./.test(word))));
    }
  },
);

test.each([
  ['s', ['status', 'suspend']],
  ['help wh', ['why']],
  ['status --w', ['--watch']],
  ['status -o ', ['json', 'yaml']],
  ['status --output=y', ['yaml']],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['run dep', ['deployer']],
  ['why web ', []],
  ['why --context ', []],
  ['nonsense ', []],
])('"belay %s" goes on with %j', (line, values) => {
  expect(continuationOf(program, line.split(' ')).candidates.map(({ value }) => value)).toEqual(values);
});

test('a command is offered with its summary, not its whole description', () => {
  expect(continuationOf(program, ['mani']).candidates).toEqual([
    { value: 'manifests', description: 'print the YAML that installs Belay' },
  ]);
});

test.each([
  ['why -n shop --context=edge we', { from: 'releases', prefix: 'we', flags: { namespace: 'shop', context: 'edge' } }],
  ['status -A ', { from: 'releases', prefix: '', flags: {} }],
  ...['approve', 'history', 'redeploy', 'rollback --wait', 'retry --timeout 5m'].map((line) => [
    `${line} w`,
    expect.objectContaining({ from: 'releases', prefix: 'w' }),
  ]),
  ['why web -n s', { from: 'namespaces', prefix: 's', flags: {} }],
  ['status --kubeconfig ', { from: 'files' }],
])('"belay %s" goes on with what is outside', (line, continuation) => {
  expect(continuationOf(program, line.split(' '))).toEqual(continuation);
});
