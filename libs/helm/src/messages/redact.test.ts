import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { cleanLine } from './clean';
import { canHoldSecrets, sourcesOf } from './sources';

const release = { namespace: 'shop', name: 'store' };
const filesOf = (files: Record<string, string>) =>
  new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)]));

const files = filesOf({
  'Chart.yaml': 'name: demo',
  'values.yaml': '# For example: letmein\nmode: standalone',
  'README.md': 'Log in with swordfish.',
  'templates/db.yaml': `
    {{ required "auth.password is required! See https://example.com/a?b=1#c" .Values.auth.password }}
    {{ fail (printf "the password %s is too weak for %s" $password .Values.type) }}
    {{ fail "choose a horse or a battery\\n  and say which" }}
    {{ urlParse .Values.url }}
    metadata: {name: {{ .Release.Name }}-db-init}`,
});
const clear = { type: 'Loadbalancer', site: 'http://a b/%zz', replicas: 4711, auth: {} };

const clean = (text: string, secrets: string[] = []) =>
  cleanLine(text, sourcesOf({ release, files, values: { ...clear, secrets }, secrets }));

const AT = 'demo/templates/db.yaml:2:7';
const FAIL = `execution error at (${AT}): `;
const CALL = `template: ${AT}: executing "demo/templates/db.yaml" at <urlParse .Values.url>: error calling urlParse: `;

test.each([
  `${FAIL}auth.password is required! See https://example.com/a?b=1#c`,
  `${FAIL}the password standalone is too weak for Loadbalancer`,
  `${CALL}unable to parse url: parse "http://a b/%zz": missing protocol scheme`,
  'Service "store" is invalid: spec.type: Unsupported value: "Loadbalancer": supported values: "ClusterIP", "NodePort"',
  'spec.replicas: Invalid value: 4711: must be less than or equal to 100',
  'spec.template.spec.containers[0].env[12].name: Required value',
  'YAML parse error on demo/templates/db.yaml: error converting YAML to JSON: yaml: line 31: did not find expected key',
  'admission webhook "vpod.kb.acme.io" denied the request: privileged containers are not allowed',
  'pods "store" is forbidden: exceeded quota: team-7, requested: cpu=250m, used: cpu=2, limited: cpu=2',
  `.spec.ports[name="store"].port: expected numeric (int or float), got string`,
  'chart requires kubeVersion: >= 1.40.0-0 < 2.0 which is incompatible with Kubernetes v1.34.1-eks-4f4795d',
  'clusterroles.rbac.authorization.k8s.io "store" is forbidden: user "system:serviceaccount:shop:belay" (groups=["system:authenticated"]) is attempting to grant RBAC permissions not currently held',
  "updates to statefulset spec for fields other than 'ordinals', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden",
  'only dynamically provisioned pvc can be resized',
])('what holds no secret stays as it is: %s', (text) => {
  expect(clean(text, ['Xk29vq', 'postgres://app:Xk29vq@db/shop'])).toBe(text);
});

test.each([
  [
    `${CALL}parse "postgres://app:Xk%zz@db": invalid URL escape "%zz"`,
    `${CALL}parse "<hidden>": invalid URL escape "<hidden>"`,
  ],
  [`${CALL}invalid character 'a' in host name`, `${CALL}invalid character '<hidden>' in host name`],
  [`${CALL}invalid port ":secret" after host`, `${CALL}invalid port "<hidden>" after host`],
  [
    `${FAIL}the password hunter2 is too weak for Loadbalancer`,
    `${FAIL}the password <hidden> is too weak for Loadbalancer`,
  ],
  [`${FAIL}correct horse battery staple`, `${FAIL}<hidden>`],
  [`${FAIL}letmein`, `${FAIL}<hidden>`],
  [`${FAIL}swordfish`, `${FAIL}<hidden>`],
  [`${FAIL}!@#%^`, `${FAIL}<hidden>`],
  [`${FAIL}line 4711123`, `${FAIL}<hidden>`],
  ["range can't iterate over open the secret", "range can't iterate over <hidden>"],
  ['Invalid value: "root secret": must be set', 'Invalid value: "<hidden>": must be set'],
  ['Invalid value: 8472: must be set', 'Invalid value: <hidden>: must be set'],
  ['denied the request: 10.96.0.17 is in use', 'denied the request: <hidden> is in use'],
  ['denied the request: root@secret is in use', 'denied the request: <hidden> is in use'],
  ['denied the request: s e a t is in use', 'denied the request: <hidden> is in use'],
  ['.spec.ports[port="Xk 29",protocol="TCP"].port: expected numeric', '.spec.ports[...].port: expected numeric'],
  ['open Xk29/templates/vq: failed', 'open <hidden>: failed'],
])('what nobody declared a secret, as from lookup, is hidden too: %s', (text, expected) => {
  expect(clean(text)).toBe(expected);
});

describe('a secret made of known words', () => {
  test.each([
    ['denied the request: root is not allowed', 'root', 'denied the request: <hidden> is not allowed'],
    ['denied the request: ROOT is not allowed', 'root', 'denied the request: <hidden> is not allowed'],
    ['maximum: got 1, at items[1] of line 1', '1', 'maximum: got <hidden>, at items[1] of line 1'],
    [`${FAIL}standalone`, 'https://app:standalone@db', `${FAIL}<hidden>`],
    [`${FAIL}choose a horse`, 'choose a horse', `${FAIL}<hidden>`],
  ])('is hidden in: %s', (text, secret, expected) => {
    expect(clean(text, [secret])).toBe(expected);
  });

  test("is not given away by a gap in the chart's own message, in a path or in the name of the release", () => {
    expect(clean(`${FAIL}choose a horse or a battery\n  and say which`, ['horse', 'demo'])).toBe(
      `${FAIL}choose a horse or a battery; and say which`,
    );
    expect(clean('Service "store" not found', ['store'])).toBe('Service "store" not found');
  });

  test.each([
    ['Service "store-demo" not found', 'demo'],
    ['unknown mode standalone', 'stand'],
    ['supported values: "ClusterIP", "NodePort"', 'NodePort'],
  ])('is not given away by a gap in: %s', (text, secret) => {
    expect(clean(text, [secret])).toBe(text);
  });
});

describe('whatever a template makes of a value', () => {
  const bytes = (text: string) => [...Buffer.from(text)];
  const spellings: ((text: string) => string)[] = [
    (text) => JSON.stringify(text),
    (text) => encodeURIComponent(text).replaceAll('%20', '+'),
    (text) => Buffer.from(text).toString('base64'),
    (text) => Buffer.from(text).toString('hex'),
    (text) => `[${bytes(text).join(' ')}]`,
    (text) => bytes(text).reduce((all, byte) => `${all}\\x${byte.toString(16)}`, ''),
    (text) => [...text].join(' '),
    (text) => [...text].reverse().join(''),
    (text) => text.toLowerCase(),
    (text) => text.slice(2),
    (text) => `postgres://app:${text}@db/shop`,
  ];
  const places: ((text: string) => string)[] = [
    (text) => `${FAIL}the password ${text} is too weak`,
    (text) => `${CALL}parse ${JSON.stringify(text)}: invalid`,
    (text) => `metadata.labels: Invalid value: ${JSON.stringify(text)}: must be set`,
    (text) => `at '/url': '${text}' does not match pattern`,
    (text) => `admission webhook "a.b" denied the request: ${text} is not allowed`,
  ];
  const word = fc.stringMatching(/^[JKQXZ][JKQXZ2-9]{6,12}[JKQXZ]$/);
  const secret = fc.tuple(word, fc.constantFrom(...'\n"\'`\\<%@:/\x01é -'), word).map((parts) => parts.join(''));
  const wordsIn = (text: string) => text.match(/[\p{L}\p{N}]+/gu) ?? [];

  test('no word of it is left, whether or not the value is known to be a secret', () => {
    const spell = fc.array(fc.constantFrom(...spellings), { maxLength: 2 });
    fc.assert(
      fc.property(secret, spell, fc.constantFrom(...places), fc.boolean(), (value, steps, place, isDeclared) => {
        const spelled = steps.reduce((text, step) => step(text), value);
        const line = clean(place(spelled), isDeclared ? [value] : []);
        const harmless = new Set(wordsIn(`${place('')} hidden db shop app`));
        expect(wordsIn(line).filter((each) => !harmless.has(each))).toEqual([]);
        expect(line).toContain('<hidden>');
      }),
      { numRuns: 300 },
    );
  });

  test('a cut through it leaves no start', () => {
    expect(clean(`failed: Xk${'q'.repeat(100_000)} here`)).toBe('failed: <hidden>');
  });
});

test.each([
  [{ 'templates/a.yaml': 'a: {{ .Values.a }}', 'README.md': 'No lookup.' }, {}, [], false],
  [{ 'templates/a.yaml': 'a: {{ .Values.a }}' }, { a: 'x' }, ['x'], true],
  [{ 'charts/db/templates/a.yaml': '{{ lookup "v1" "Secret" "a" "b" }}' }, {}, [], true],
  [{ 'files/a.conf': '{{ randAlphaNum 16 }}' }, {}, [], true],
  [{ 'templates/a.yaml': '{{ tpl .Values.a . }}' }, { a: ['{{ lookup "v1" "Secret" "a" "b" }}'] }, [], true],
])('whether %j with %j and the secrets %j can bring up a secret', (chart, values, secrets, expected) => {
  expect(canHoldSecrets({ release, files: filesOf(chart), values, secrets })).toBe(expected);
});
