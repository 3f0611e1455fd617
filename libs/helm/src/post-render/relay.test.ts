import { join } from 'node:path';
import { expect, test } from 'vitest';
import { launch } from '../runner/process';
import { Scratch } from '../runner/scratch';
import { answerRelay, relayFlags } from './relay';

/** Runs the relay as helm would, on the manifest in `input`. */
function relay(input: string, onChannel) {
  return Scratch.use(async (scratch) => {
    await relayFlags(scratch, 3);
    const files = [join(scratch.dir, 'belay', 'relay.cjs'), await scratch.offer('input', input)];
    const argv = ['/bin/sh', '-c', 'cat "$2" | "$0" "$1" | cat', process.execPath, ...files] as const;
    return launch({ argv, scratch, signal: new AbortController().signal, killAfter: 0, capture: 'stdout', onChannel });
  });
}

test('a manifest larger than any buffer goes there and back', async () => {
  const manifest = 'é'.repeat(1_000_000);
  const { output } = await relay(manifest, (channel) => answerRelay(channel, async (text) => text.toUpperCase()));
  expect(output === manifest.toUpperCase()).toBe(true);
});

test('nothing of an answer that was cut short reaches helm', async () => {
  const { output } = await relay('a: 1', (channel) => channel.resume().end('kind: First\n'));
  expect(output).toBe('');
});
