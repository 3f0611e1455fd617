import { readSettings } from '@belay/controller';
import { expect, test } from 'vitest';
import { render } from './render';

/** The lines of the refusal. All problems are reported at once, so one run of helm tests several. */
async function refusal(...args: Parameters<typeof render>) {
  const { message } = await render(...args).then(
    () => ({ message: '' }),
    (error) => error,
  );
  return message.split('\n').filter((line) => line.startsWith('- '));
}

const containing = (texts) => texts.map((text) => expect.stringContaining(text));
const off = { enabled: false };

test.each([
  ['', 'image.repository is empty. No image of Belay is published'],
  ['registry.example.com:5000/belay:1', 'A tag goes in image.tag'],
])('the repository "%s" is refused', async (repository, reason) => {
  expect(await refusal({ image: { repository } }, { flags: [] })).toEqual(containing([reason]));
});

test.each([3, 4] as const)('Helm %i refuses unknown keys and wrong types, at any depth', async (helm) => {
  const values = { replicas: 1, apps: { plunger: { replica: 1 } }, settings: { lease: 30 }, nats: { mode: 'own' } };
  const lines = (await refusal(values, { helm })).join('\n');
  for (const word of [/replicas/, /replica\b/, /lease/, /mode/]) expect(lines).toMatch(word);
});

test.each<[string, object, string[]]>([
  [
    'no ownership',
    { apps: { ownership: off } },
    ['deployer', 'finalizer', 'plunger'].map((app) => `apps.${app} needs apps.ownership: without it, `),
  ],
  [
    "an app's own Pod in a single process",
    { singleProcess: true, apps: { plunger: { replicas: 1, extraRules: [] }, deployer: { replicas: 1 } } },
    ['apps.plunger.replicas would have no effect'],
  ],
  [
    'a deployer alone, and a misspelt app',
    { apps: { finalizer: off, plunger: off, plumber: {} }, settings: { flux: 'observe' } },
    ['apps.plumber is no app', 'apps.deployer needs apps.finalizer', 'apps.deployer needs apps.plunger'],
  ],
  [
    'what needs an app that is off',
    {
      apps: { deployer: off, finalizer: off, plunger: off, 'metadata-guard': off },
      webhook: { failurePolicy: 'Fail', existingSecret: 'tls' },
    },
    ['enforce needs apps.finalizer', 'enforce needs apps.plunger', 'Fail would refuse nothing', 'guard, which is off'],
  ],
  [
    'a webhook that would block, or has two certificates',
    {
      apps: { 'metadata-guard': { replicas: 1 } },
      webhook: {
        ...{ failurePolicy: 'Fail', existingSecret: 'tls', certLifetime: '30m' },
        certManager: { enabled: true, issuerRef: { kind: 'Issuer' } },
      },
    },
    ['certLifetime must be from 1h', 'replicas of 2 or more', 'Choose one', 'issuerRef needs a name'],
  ],
  [
    "what collides with the chart's own",
    {
      appDefaults: { env: [{ name: 'BELAY_SHUTDOWN_GRACE', value: '1h' }], volumes: [{ name: 'scratch' }] },
      apps: { plunger: { podLabels: { 'app.kubernetes.io/component': 'x' } } },
      commonLabels: { 'helm.sh/chart': 'x' },
      webhook: { port: 8080 },
    },
    ['have BELAY_SHUTDOWN_GRACE', 'named scratch', 'have helm.sh/chart', 'have app.kubernetes.io/component', 'be 8080'],
  ],
  [
    'what would be ignored',
    {
      appDefaults: { egress: [{}] },
      networkPolicy: off,
      settings: { trustedNamespaces: ['*', 'a'] },
      webhook: { certManager: { issuerRef: { name: 'ours' } } },
      nats: { external: { url: 'nats://a' }, bundled: { image: { tag: '' } } },
    },
    ['egress would limit', 'has * beside', 'issuerRef would be', 'nats.external would be', 'a tag or a digest'],
  ],
  [
    'an existing NATS with no URL',
    { nats: { mode: 'external', external: { auth: { method: 'token' } }, bundled: { existingSecret: 'x' } } },
    ['needs nats.external.url', 'needs nats.external.auth.secretName', 'nats.bundled would be ignored'],
  ],
  [
    'an existing NATS with a wrong URL',
    { nats: { mode: 'external', external: { url: 'https://a', auth: { secretName: 'x' } } } },
    ['must be nats://host', 'needs nats.external.auth.method'],
  ],
])('%s is refused with the reason', async (_, values, reasons) => {
  expect(await refusal(values)).toEqual(containing(reasons));
});

test('credentials in a URL are refused, and not repeated', async () => {
  const lines = await refusal({ nats: { mode: 'external', external: { url: 'nats://me:hunter2@a' } } });
  expect(lines).toEqual(containing(['Put them in a Secret']));
  expect(lines.join()).not.toContain('hunter2');
});

test('the chart holds durations and sizes to the ranges that the apps do', async () => {
  const settings = {
    ...{ lease: '999ms', recheck: '24h1s', retryMax: '49ms', shutdownGrace: '25h', stuckAfter: '0s' },
    ...{ renderTimeout: '2h', renderMemory: '134M' },
  };
  const ranges = (text) => text.match(/from \S+ to \S+,/g).sort();
  const lines = await refusal({ settings, webhook: { certLifetime: '4s' } });
  const env = Object.entries({ ...settings, webhookCertLifetime: '4s' }).map(([key, value]) => [
    `BELAY_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`,
    value,
  ]);
  const { message } = await (async () => readSettings(Object.fromEntries(env)))().catch((error) => error);
  expect(lines).toHaveLength(8);
  expect(ranges(lines.join())).toEqual(ranges(message));
});

test('a cluster that is too old, or lacks what the values count on, is refused', async () => {
  const values = { image: { repository: 'x' }, crds: { install: false }, webhook: { certManager: { enabled: true } } };
  const flags = ['--kube-version', '1.29.9-eks', '--api-versions', 'v1/Pod'];
  expect(await refusal(values, { flags })).toEqual(
    containing(['Kubernetes 1.30 or later', "lacks Belay's CRDs", 'lacks cert-manager']),
  );
});
