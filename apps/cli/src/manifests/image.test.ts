import { expect, test } from 'vitest';
import { parseImage } from './image';

const digest = `sha256:${'0f'.repeat(32)}`;

test.each([
  ['belay', { repository: 'belay' }],
  ['belay:5000', { repository: 'belay', tag: '5000' }],
  ['localhost:5000/belay', { repository: 'localhost:5000/belay' }],
  ['r.example:5000/team/belay:1.0.0-rc.1', { repository: 'r.example:5000/team/belay', tag: '1.0.0-rc.1' }],
  [`r.example/belay:1@${digest}`, { repository: 'r.example/belay', tag: '1', digest }],
])('%s is an image', (reference, parts) => {
  expect(parseImage(reference)).toEqual({ tag: '', digest: '', ...parts });
});

test.each(['', 'belay:', 'https://r.example/belay', 'belay@sha256:0f', 'belay,nats.mode=none'])(
  '"%s" is none',
  (text) => {
    expect(() => parseImage(text)).toThrow('It must be REPOSITORY');
  },
);
