import { readSettings } from '@belay/controller';
import { expect, test } from 'vitest';
import { endpointOf } from './endpoint';

const service = (port) => ({ service: { namespace: 'belay-system', name: 'guard', port, path: '/keep' } });

// prettier-ignore
test.each([
  [{ SERVICE: 'guard' }, { host: '', port: 9443 }, 'guard.belay-system.svc', service(9443)],
  [{ SERVICE: 'guard', ADDRESS: ':10250' }, { host: '', port: 10250 }, 'guard.belay-system.svc', service(10250)],
  [{ SERVICE: 'guard', URL: 'https://127.0.0.1:1' }, { host: '127.0.0.1', port: 1 }, '127.0.0.1', { url: 'https://127.0.0.1:1/keep' }],
  [{ URL: 'https://[::1]:1/base/' }, { host: '::1', port: 1 }, '::1', { url: 'https://[::1]:1/base/keep' }],
  [{ URL: 'https://Guard.test', ADDRESS: '127.0.0.1:1' }, { host: '127.0.0.1', port: 1 }, 'guard.test', { url: 'https://guard.test/keep' }],
])('%j says where to listen, what to certify and what to register', (given, address, host, clientConfig) => {
  const env = Object.fromEntries(Object.entries(given).map(([name, value]) => [`BELAY_WEBHOOK_${name}`, value]));
  const endpoint = endpointOf(readSettings(env));
  expect([endpoint.address, endpoint.host, endpoint.clientConfig('/keep')]).toEqual([address, host, clientConfig]);
});

test('port 0 is refused: the API server would be told that very port', () => {
  expect(() => endpointOf(readSettings({ BELAY_WEBHOOK_URL: 'https://127.0.0.1:0' }))).toThrow('fixed port');
});
