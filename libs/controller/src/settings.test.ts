import { expect, test } from 'vitest';
import { InvalidSettings, readSettings } from './settings';

function problems(env: Record<string, string>): string[] {
  try {
    readSettings(env);
    return [];
  } catch (error) {
    expect(error).toBeInstanceOf(InvalidSettings);
    return (error as Error).message.split('\n');
  }
}

test('unset, empty and unknown variables give the defaults', () => {
  expect(readSettings({ BELAY_LEASE: '', KUBECONFIG: ' ', BELAY_NATS_PORT: 'tcp://127.0.0.1:4222' })).toEqual({
    namespace: 'belay-system',
    helm: 'helm',
    trustedNamespaces: ['belay-system'],
    concurrency: 8,
    renderMemory: 2 ** 30,
    renderTimeout: 120_000,
    lease: 30_000,
    recheck: 10_000,
    retryMax: 3_600_000,
    stuckAfter: 900_000,
    shutdownGrace: 600_000,
    flux: 'enforce',
    plungerStrategy: 'amend',
    httpAddress: { host: '127.0.0.1', port: 0 },
    webhookFailurePolicy: 'Auto',
    webhookCertLifetime: 90 * 86_400_000,
    impersonateApps: false,
    logLevel: 'info',
  });
});

test.each([
  ['KUBECONFIG', '/a:/b', { kubeconfig: '/a:/b' }],
  ['BELAY_NAMESPACE', 'ops', { namespace: 'ops', trustedNamespaces: ['ops'] }],
  ['BELAY_NATS_URL', 'nats://u:p@a,b', { natsUrl: 'nats://u:p@a,b' }],
  ['BELAY_NATS_TOKEN', 't0ken\n', { natsCredentials: { token: 't0ken' } }],
  ['BELAY_WEBHOOK_OWNER', 'guard', { webhookOwner: 'guard' }],
  ['BELAY_HELM', '/opt/helm 4/helm', { helm: '/opt/helm 4/helm' }],
  ['BELAY_TRUSTED_NAMESPACES', 'a, b,a', { trustedNamespaces: ['a', 'b'] }],
  ['BELAY_TRUSTED_NAMESPACES', '*', { trustedNamespaces: '*' }],
  ['BELAY_CONCURRENCY', '256', { concurrency: 256 }],
  ['BELAY_LEASE', '1m30s', { lease: 90_000 }],
  ['BELAY_RECHECK', '1h', { recheck: 3_600_000 }],
  ['BELAY_RETRY_MAX', '500ms', { retryMax: 500 }],
  ['BELAY_STUCK_AFTER', '1s', { stuckAfter: 1000 }],
  ['BELAY_SHUTDOWN_GRACE', '0s', { shutdownGrace: 0 }],
  ['BELAY_FLUX', 'observe', { flux: 'observe' }],
  ['BELAY_FLUX_ACCOUNT', 'flux/helm', { fluxAccount: { namespace: 'flux', name: 'helm' } }],
  ['BELAY_FLUX_ACCOUNT', 'default', { fluxAccount: { namespace: undefined, name: 'default' } }],
  ['BELAY_PLUNGER_STRATEGY', 'delete', { plungerStrategy: 'delete' }],
  ['BELAY_HTTP_ADDRESS', '[::1]:8080', { httpAddress: { host: '::1', port: 8080 } }],
  ['BELAY_HTTP_ADDRESS', ':8080', { httpAddress: { host: '', port: 8080 } }],
  ['BELAY_WEBHOOK_URL', 'https://127.0.0.1:9443', { webhookUrl: 'https://127.0.0.1:9443' }],
  ['BELAY_WEBHOOK_SERVICE', 'guard', { webhookService: 'guard' }],
  ['BELAY_WEBHOOK_ADDRESS', ':8443', { webhookAddress: { host: '', port: 8443 } }],
  ['BELAY_WEBHOOK_FAILURE_POLICY', 'Fail', { webhookFailurePolicy: 'Fail' }],
  ['BELAY_WEBHOOK_TLS_SECRET', 'guard.tls', { webhookTlsSecret: 'guard.tls' }],
  ['BELAY_WEBHOOK_CERT_LIFETIME', '24h', { webhookCertLifetime: 86_400_000 }],
  ['BELAY_LOG_LEVEL', 'debug', { logLevel: 'debug' }],
])('%s=%s is read', (name, value, expected) => {
  expect(readSettings({ [name]: value })).toMatchObject(expected);
});

test.each([
  ['BELAY_NAMESPACE', ['Belay', 'a/b', '-a', 'a'.repeat(64), 'a\nb']],
  ['BELAY_NATS_URL', ['http://a', 'nats://', 'a,,b']],
  ['BELAY_TRUSTED_NAMESPACES', ['a,*', 'a b', ',', 'team-*']],
  ['BELAY_CONCURRENCY', ['0', '-1', '1.5', '1e2', '0x10', '257', 'many']],
  ['BELAY_FLUX_ACCOUNT', ['/a', 'a/', 'a/b/c', 'a:b', 'a\nb']],
  ['BELAY_WEBHOOK_SERVICE', ['belay-system/guard', 'guard.svc']],
  ['BELAY_WEBHOOK_ADDRESS', ['9443', ':0']],
  ['BELAY_WEBHOOK_TLS_SECRET', ['belay-system/tls', 'a,b']],
  ['BELAY_LEASE', ['30', '999ms', '2h', '-5s', 'soon']],
  ['BELAY_RECHECK', ['0s', '1d']],
  ['BELAY_RETRY_MAX', ['0s', '9999h']],
  ['BELAY_STUCK_AFTER', ['0s']],
  ['BELAY_SHUTDOWN_GRACE', ['25h']],
  ['BELAY_FLUX', ['on', 'Enforce']],
  ['BELAY_PLUNGER_STRATEGY', ['rollback']],
  ['BELAY_HTTP_ADDRESS', ['8080', 'localhost', '127.0.0.1:65536', 'http://127.0.0.1:80']],
  ['BELAY_WEBHOOK_URL', ['http://127.0.0.1:9443', 'https://127.0.0.1:port']],
  ['BELAY_LOG_LEVEL', ['loud']],
])('a wrong %s is refused in one line that names it', (name, values) => {
  for (const value of values) {
    expect(problems({ [name]: value }), value).toEqual([expect.stringMatching(new RegExp(`^${name} must `))]);
  }
});

test('every wrong setting is reported at once', () => {
  expect(problems({ BELAY_LEASE: '30', BELAY_CONCURRENCY: '0', BELAY_RECHECK: '1s' })).toEqual([
    'BELAY_CONCURRENCY must be a whole number from 1 to 256, not "0"',
    'BELAY_LEASE must be a duration with a unit, from 1s to 1h, not "30"',
  ]);
});

test.each(['BELAY_NATS_URL', 'BELAY_WEBHOOK_URL', 'BELAY_HTTP_ADDRESS', 'BELAY_NAMESPACE'])(
  'the refusal of %s does not repeat credentials',
  (name) => {
    expect(problems({ [name]: 'https://me:hunter2@example.com' })).toEqual([expect.not.stringContaining('hunter2')]);
  },
);

test.each([
  [{ BELAY_NATS_PASSWORD: 'hunter2' }, 'BELAY_NATS_USER and BELAY_NATS_PASSWORD must be set together'],
  [{ BELAY_NATS_CERT_FILE: 'tls.crt' }, 'BELAY_NATS_CERT_FILE and BELAY_NATS_KEY_FILE must be set together'],
  [
    { BELAY_NATS_TOKEN: 'hunter2', BELAY_NATS_CREDS_FILE: 'user.creds' },
    'Give NATS one way to log in, not BELAY_NATS_TOKEN and BELAY_NATS_CREDS_FILE',
  ],
  [
    { BELAY_NATS_TOKEN: 'hunter2', BELAY_NATS_URL: 'nats://u:p@a' },
    'Give NATS one way to log in, not the credentials in the NATS URL and BELAY_NATS_TOKEN',
  ],
])('NATS credentials that contradict each other are refused: %j', (env, problem) => {
  expect(problems(env)).toEqual([problem]);
});

test('BELAY_RENDER_MEMORY is a quantity, and enough for one helm', () => {
  const read = (text: string) => readSettings({ BELAY_RENDER_MEMORY: text }).renderMemory;
  expect(['128Mi', '1.5Gi', '2G'].map(read)).toEqual([2 ** 27, 1.5 * 2 ** 30, 2e9]);
  for (const text of ['127Mi', '1024', '1gb', '2Ti']) expect(() => read(text)).toThrow('from 128Mi to 1Ti');
});
