import { expect, test } from 'vitest';
import { toApiError } from './api-error';

const messageFor = (status: object, sent?: object, clear?: Set<string>) =>
  toApiError(400, { kind: 'Status', message: 'refused', ...status }, { request: 'PUT /a', sent, clear }).message;

test.each([
  ['Invalid value: "x\\": y": must be short', 'Invalid value: must be short'],
  ['Invalid value: 7: must be even', 'Invalid value: must be even'],
  ['Invalid value: map[string]any{"a": "}: b"}: too deep', 'Invalid value: too deep'],
  ['Unsupported value: "x": supported values: "a"', 'Unsupported value: supported values: "a"'],
  ['Duplicate value: "x"', 'Duplicate value'],
  ['Required value: give one', 'Required value: give one'],
])('the cause %s keeps its field and rule and loses its value', (message, shown) => {
  const details = { kind: 'Pod', name: 'web', causes: [{ field: 'spec.a', message }] };
  expect(messageFor({ reason: 'Invalid', details }, {})).toBe(`Pod "web" is invalid: spec.a: ${shown}`);
});

test.each([
  ['as it was sent', 'hunter2', 'bad hunter2', 'bad [hidden]'],
  ['escaped', 'hunt"er2', 'bad hunt\\"er2', 'bad [hidden]'],
  ['decoded from base64', btoa('hunter2'), 'bad hunter2', 'bad [hidden]'],
  ['short and quoted', 'a', 'bad "a"', 'bad [hidden]'],
  ['as a number', 12345678, 'bad 12345678', 'bad [hidden]'],
])('a value that a webhook repeats %s is hidden', (_how, value, message, shown) => {
  expect(messageFor({ message }, { spec: { list: [{ value }] } })).toBe(shown);
});

test('only a whole value that is known to be no secret stays', () => {
  const values = ['Loadbalancer', 70000, 'Loadbalancer-hunter2'];
  const causes = values.map((value) => ({ field: 'a', message: `Invalid value: ${JSON.stringify(value)}: no` }));
  const clear = new Set(['Loadbalancer', '70000']);
  expect(messageFor({ reason: 'Invalid', details: { kind: 'Pod', name: 'web', causes } }, { values }, clear)).toBe(
    'Pod "web" is invalid: a: Invalid value: "Loadbalancer": no; a: Invalid value: 70000: no; a: Invalid value: no',
  );
  expect(messageFor({ message: values.join(' ') }, { values }, clear)).toBe('Loadbalancer 70000 [hidden]');
});

test('the missing permission stays readable when the body holds the same words', () => {
  const message = 'secrets "a" is forbidden: User "tenant" cannot create resource "secrets" in API group ""';
  expect(messageFor({ reason: 'Forbidden', message }, { data: { a: 'secrets', b: 'tenant' } })).toBe(message);
});

test("a CRD's refusal keeps the words of its spec, but not its annotations", () => {
  const sent = {
    kind: 'CustomResourceDefinition',
    metadata: { annotations: { a: 'hunter2' } },
    spec: { type: 'string' },
  };
  expect(messageFor({ message: 'int-or-string hunter2' }, sent)).toBe('int-or-string [hidden]');
});

test('an answer that is no Status is not quoted', () => {
  expect(toApiError(502, { message: 'Authorization: Bearer hunter2' }, { request: 'GET /a' })).toMatchObject({
    reason: 'BadGateway',
    message: 'GET /a was answered with 502 Bad Gateway',
  });
});

test('a message is one bounded line with no terminal codes', () => {
  expect(messageFor({ message: `a\n\u001b[2J${'b'.repeat(5000)}` })).toMatch(/^a \[2Jb{900,1000}…$/);
});
