import { execaSync } from 'execa';
import { expect, test } from 'vitest';
import { shellWord } from './shell';

test('a shell passes each quoted word on as it is', () => {
  const words = ['web', '', "it's", '$(id)', '`id`', 'a b', 'a;b', '*', '~', '{"a":1}', '\\', '#'];
  const { stdout } = execaSync('sh', ['-c', `printf '%s\\n' ${words.map(shellWord).join(' ')}`]);
  expect(stdout.split('\n')).toEqual(words);
});
