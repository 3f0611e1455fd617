import { expect, test } from 'vitest';
import { parseRequest } from './request';

const parse = (line, body = '') => {
  const [method, url] = line.split(' ');
  return parseRequest({ method, url, headers: {} }, Buffer.from(body));
};

test.each([
  ['GET /version', { verb: 'get', group: '', resource: '', write: false }],
  ['GET /apis/apps/v1', { verb: 'get', group: 'apps', resource: '' }],
  ['GET /openapi/v3/apis/apps/v1', { verb: 'get', group: '', resource: '' }],
  ['GET /api/v1/secrets?limit=500', { verb: 'list', resource: 'secrets', namespace: undefined }],
  ['GET /api/v1/namespaces/shop/secrets?watch=1', { verb: 'watch', resource: 'secrets', namespace: 'shop' }],
  ['GET /api/v1/secrets?watch=false', { verb: 'list' }],
  ['GET /api/v1/namespaces/shop', { verb: 'get', resource: 'namespaces', name: 'shop', namespace: undefined }],
  ['PUT /api/v1/namespaces/shop/finalize', { verb: 'update', resource: 'namespaces', subresource: 'finalize' }],
  [
    'PATCH /apis/belay.dev/v1alpha1/namespaces/shop/releases/web/status',
    { verb: 'patch', group: 'belay.dev', resource: 'releases', name: 'web', subresource: 'status', write: true },
  ],
  ['DELETE /apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab', { verb: 'delete', name: 'a:b', write: true }],
  ['DELETE /api/v1/namespaces/shop/secrets', { verb: 'deletecollection', write: true }],
  ['POST /api/v1/namespaces?dryRun=All', { verb: 'create', write: false }],
  ['POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews', { verb: 'create', write: false }],
])('%s is %j', (line, expected) => {
  expect(parse(line)).toMatchObject(expected);
});

test.each([
  ['JSON', '{"metadata":{"name":"web"}}', 'web'],
  ['YAML', 'metadata:\n  name: web', 'web'],
  ['nonsense', '{"metadata": [', undefined],
  ['a cut-off protobuf', 'k8s\0\x12\x7f\x0a', ''],
])('a create in %s is named by its body, as far as that can be read', (_, body, name) => {
  expect(parse('POST /api/v1/namespaces', body).name).toBe(name);
});
