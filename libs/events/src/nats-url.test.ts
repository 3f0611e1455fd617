import { expect, test } from 'vitest';
import { InvalidNatsUrl, parseNatsUrl } from './nats-url';

test.each([
  ['nats://nats.belay-system:4223', { servers: ['nats.belay-system:4223'] }],
  ['nats', { servers: ['nats:4222'] }],
  ['nats://a, nats://[::1]:80/', { servers: ['a:4222', '[::1]:80'] }],
  ['tls://a', { servers: ['a:4222'], tls: {} }],
  ['nats://me:p%40ss%2C@a,b', { servers: ['a:4222', 'b:4222'], user: 'me', pass: 'p@ss,' }],
  ['nats://t0ken@a,nats://t0ken@b', { servers: ['a:4222', 'b:4222'], token: 't0ken' }],
])('%s is read', (url, address) => {
  expect(parseNatsUrl(url)).toEqual(address);
});

test.each([
  'https://me:hunter2@a',
  'nats://me:hunter2@',
  'nats://me:hunter2@a:port',
  'nats://me:hunter2/x@a',
  'nats://hunter2#x@a',
  'nats://hunter2,x@a',
  'nats://me:hunter2%@a',
  'nats://me:hunter2@a,nats://me:other@b',
  'nats://me:hunter2@a,',
])('%s is refused without being quoted', (url) => {
  expect(() => parseNatsUrl(url)).toThrow(InvalidNatsUrl);
  expect(() => parseNatsUrl(url)).not.toThrow(/hunter2/);
});
