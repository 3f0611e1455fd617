import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { LOOPBACK } from '@belay/sandbox';
import { describe, expect, test } from 'vitest';
import { eventually, untilRefused } from '../harness';
import { AuditedCluster, type AuditedRelease, type TestChart } from './audited-cluster';
import type { DriverOptions } from './driver';
import { asHook, configMap, job, object, podSpec, RBAC, widget, widgets, withMetadata, workload } from './objects';

const cluster = AuditedCluster.use();
const ADMISSION = 'admissionregistration.k8s.io/v1';
const PASSWORD = 'tr0ub4dor-and-3';
const secret = (password: string) => object('v1', 'Secret', 'db', { stringData: { password } });
const changed = configMap('a', { new: 'x' });

/** Upgrades a running release to a chart that must be refused with no write, and returns the failure. */
async function refusalOf(web: AuditedRelease, chart: TestChart, options?: DriverOptions) {
  await web.deployed([configMap('a')]);
  const { state } = web.driver;
  const [result, writes] = await web.audited(() => web.deploy(chart, options));
  if (result.ok) throw new Error('the chart was deployed');
  expect([writes, await web.statuses(), web.driver.state]).toEqual([[], ['deployed'], state]);
  return result;
}

describe.concurrent('bad input gets one cause, and the running revision stays', () => {
  const role = (fields: object) =>
    object(`${RBAC}/v1`, 'Role', 'r', {
      rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['create'], ...fields }],
    });

  test.for<[string, TestChart, string, RegExp]>([
    [
      'a document that is no object',
      { 'templates/a.yaml': 'just: text' },
      'RenderFailed',
      /lacks an apiVersion, a kind or a usable name/,
    ],
    [
      'an unknown kind',
      [changed, widget('nowhere.example.com', 'w')],
      'MissingApi',
      /^Widget w needs the API nowhere.example.com\/v1.*Install its CRD/,
    ],
    [
      'an unknown field',
      [changed, workload('Deployment', 'web', { replicaz: 2 })],
      'ObjectRefused',
      /^Deployment \S+web .*\.spec\.replicaz: field not declared.* Correct the chart or its values\.$/,
    ],
    [
      'a field of the wrong type',
      [changed, role({ resourceNames: PASSWORD })],
      'ObjectRefused',
      /^Role \S+r .*resourceNames: expected list/,
    ],
    [
      'an invalid value',
      [changed, workload('Deployment', 'web', { strategy: { type: PASSWORD } })],
      'ObjectRefused',
      /^Deployment \S+web .*spec\.strategy/,
    ],
    [
      'a namespace that does not exist',
      [changed, withMetadata(job('j'), { namespace: 'nowhere' })],
      'NamespaceMissing',
      /^Job nowhere\/j: .* Create it\.$/,
    ],
    [
      'a release over 1 MiB',
      { 'templates/a.yaml': [changed], noise: randomBytes(2 ** 20).toString('base64') },
      'ReleaseTooLarge',
      /\.helmignore/,
    ],
  ])('%s', async ([, chart, type, expected]) => {
    const { cause, message } = await refusalOf(await cluster.newRelease(), chart);
    expect([cause.type, message]).toEqual([type, expect.stringMatching(expected)]);
    expect(message).not.toContain(PASSWORD);
  });

  test.for<[string, DriverOptions]>([
    ['spec.recreate[1]', { recreate: [{}, { name: '(' }] }],
    ['spec.health.ignore[0]', { health: { ignore: [{ labelSelector: 'a b' }] } }],
    ['spec.health.rules[0].current', { health: { rules: [{ kind: 'Job', current: 'status.phase ==' }] } }],
  ])('an invalid %s', async ([field, options]) => {
    const { cause, message } = await refusalOf(await cluster.newRelease(), [changed], options);
    expect([cause.type, message.split(' ')[0]]).toEqual(['InvalidSpec', field]);
  });

  test('an unknown field of a custom resource, unless the same revision adds it to the CRD', async () => {
    const web = await cluster.newRelease();
    const coloured = widget(web.group, 'w', { colour: 'red' });
    const crd = widgets(web.group, { v1: { size: { type: 'integer' } } });
    await web.deployed([configMap('a'), crd], { wait: true });

    const [refused, writes] = await web.audited(() => web.deploy([changed, crd, coloured]));
    expect([refused, writes]).toMatchObject([{ message: expect.stringContaining('.spec.colour') }, []]);
    await web.deployed([changed, widgets(web.group, { v1: { colour: { type: 'string' } } }), coloured]);
  });

  test.for([1.6e6, 2.5e6])('an object of %i bytes, which only etcd refuses, fails its revision', async (bytes) => {
    const web = await cluster.newRelease();
    const crd = widgets(web.group, { v1: { text: { type: 'string' } } });
    expect(await web.deploy([crd, widget(web.group, 'w', { text: 'a'.repeat(bytes) })])).toMatchObject({
      revision: 1,
      cause: { type: 'ObjectRefused', object: { name: 'w' } },
      message: expect.stringMatching(/too large|larger than/),
    });
  });

  test('trouble during the check is no verdict, and does not skip it', async () => {
    const web = await cluster.newRelease();
    const dryRuns = { namespace: web.namespace, path: /dryRun/ };
    cluster.proxy.fail(dryRuns, { status: 429, times: Infinity });
    await expect(web.deploy([changed])).rejects.toMatchObject({ status: 429 });
    expect(await web.statuses()).toEqual([]);
  });
});

describe.concurrent('admission', () => {
  const inNamespaceOf = ({ namespace }: AuditedRelease) => ({
    matchLabels: { 'kubernetes.io/metadata.name': namespace },
  });
  const rulesFor = (resource: string) => [
    { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: [resource] },
  ];
  /** A new policy or webhook takes a moment to come into force. */
  const inForce = (web: AuditedRelease, probe, message: RegExp) => untilRefused(() => web.tryOut(probe), message);

  async function addPolicy(web: AuditedRelease, resource: string, validation: object, param?: string) {
    const name = `for-${resource}`;
    const spec = { matchConstraints: { resourceRules: rulesFor(resource) }, validations: [validation] };
    const paramKind = param && { apiVersion: 'v1', kind: 'ConfigMap' };
    const paramRef = param && { name: param, parameterNotFoundAction: 'Deny' };
    await web.apply(object(ADMISSION, 'ValidatingAdmissionPolicy', name, { spec: { ...spec, paramKind } }));
    const matchResources = { namespaceSelector: inNamespaceOf(web) };
    const binding = { policyName: name, validationActions: ['Deny'], matchResources, paramRef };
    await web.apply(object(ADMISSION, 'ValidatingAdmissionPolicyBinding', name, { spec: binding }));
  }

  /** The webhook denies every Secret named `db`, and quotes it. Returns the function that stops it. */
  async function addWebhook(web: AuditedRelease, quote: (password: string) => string) {
    const [cert, key] = [readFileSync(cluster.plane.tls.certFile), readFileSync(cluster.plane.tls.keyFile)];
    const server = createServer({ cert, key }, (incoming, response) => {
      void json(incoming).then((review) => {
        const { uid, object: sent } = (review as { request: { uid: string; object: { data: { password: string } } } })
          .request;
        const message = `the password ${quote(Buffer.from(sent.data.password, 'base64').toString())} is too short`;
        response.setHeader('content-type', 'application/json');
        response.end(JSON.stringify({ ...(review as object), response: { uid, allowed: false, status: { message } } }));
      });
    });
    await once(server.listen(0, LOOPBACK), 'listening');
    const url = `https://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
    const webhook = {
      name: 'passwords.example.com',
      clientConfig: { url, caBundle: cert.toString('base64') },
      rules: rulesFor('secrets'),
      namespaceSelector: inNamespaceOf(web),
      matchConditions: [{ name: 'db', expression: "object.metadata.name == 'db'" }],
      sideEffects: 'None',
      timeoutSeconds: 30,
      admissionReviewVersions: ['v1'],
    };
    await web.apply(object(ADMISSION, 'ValidatingWebhookConfiguration', web.namespace, { webhooks: [webhook] }));
    await inForce(web, secret('probe'), /denied the request/);
    return () => server.close().closeAllConnections();
  }

  test("a policy's denial stops a revision whose earlier objects it cannot see, and shows no value", async () => {
    const web = await cluster.newRelease();
    const messageExpression = "'the password ' + object.data.password + ' is too short'";
    await addPolicy(web, 'secrets', { expression: "object.metadata.name != 'db'", messageExpression });
    await inForce(web, secret('probe'), /denied request/);

    const { cause, message } = await refusalOf(web, [object('v1', 'ServiceAccount', 'earlier'), secret(PASSWORD)]);
    expect(cause).toMatchObject({ type: 'ObjectRefused', object: { kind: 'Secret', name: 'db' } });
    expect(message).toMatch(/^Secret \S+db was refused: .*Policy 'for-secrets'.*administrator\.$/);
    expect(message).not.toContain(btoa(PASSWORD).slice(0, 8));
  });

  test("a webhook's denial shows no value, however it quotes it", async ({ onTestFinished }) => {
    const web = await cluster.newRelease();
    const forms = [PASSWORD, PASSWORD.slice(0, 7), PASSWORD.toUpperCase(), Buffer.from(PASSWORD).toString('hex')];
    onTestFinished(await addWebhook(web, () => forms.join(' or ')));

    const { message } = await refusalOf(web, [secret(PASSWORD), changed]);
    expect(message).toMatch(/^Secret \S+db was refused: admission webhook "passwords.example.com" denied the request/);
    for (const form of forms) expect(message).not.toContain(form);
  });

  test('a webhook that does not answer is named, and fails no revision', async () => {
    const web = await cluster.newRelease();
    (await addWebhook(web, String))();
    await expect(web.deploy([secret(PASSWORD)])).rejects.toThrow(
      /^Secret \S+db: .*failed calling webhook "passwords.example.com"/,
    );
    expect(await web.statuses()).toEqual(['pending-install']);

    await web.remove(object(ADMISSION, 'ValidatingWebhookConfiguration', web.namespace));
    expect(await eventually(() => web.driver.resume())).toMatchObject({ ok: true, revision: 1 });
  });

  test('a denial that an earlier object can cure does not stop the revision', async () => {
    const web = await cluster.newRelease();
    await web.deployed([configMap('limits', { jobs: 'no' })]);
    await addPolicy(web, 'jobs', { expression: "params.data.jobs == 'yes'" }, 'limits');
    await inForce(web, job('probe'), /failed expression/);
    // The policy reads its parameter from a cache, so the Job is held until that has the new one.
    const write = cluster.proxy.hold({ write: true, resource: 'jobs', namespace: web.namespace });

    const upgrade = web.deploy([configMap('limits', { jobs: 'yes' }), job('seed')]);
    await Promise.race([write.arrived.then(() => eventually(() => web.tryOut(job('probe')))), upgrade]);
    write.release();
    expect(await upgrade).toMatchObject({ ok: true });
  });

  test('an object whose namespace and ServiceAccount the same revision makes is deployed', async () => {
    const web = await cluster.newRelease();
    const namespace = `${web.namespace}-own`;
    const pod = object('v1', 'Pod', 'p', { spec: { ...podSpec(), serviceAccountName: 'own' } });
    const inside = [object('v1', 'ServiceAccount', 'own'), pod].map((each) => withMetadata(each, { namespace }));
    await web.deployed([object('v1', 'Namespace', namespace), ...inside]);
    expect(await web.existing(...inside)).toEqual(['own', 'p']);
  });
});

describe.concurrent('missing permissions', () => {
  const rule = (group: string, resources: string, verbs: string) => ({
    apiGroups: [group],
    resources: resources.split(' '),
    verbs: verbs.split(' '),
  });
  const tenant = (...more: object[]) =>
    cluster.newRelease({ inNamespace: [rule('', 'secrets configmaps', '*'), ...more] });
  const missingIn = ({ cause }) => cause.permissions ?? [cause.permission];
  const listOf = (refused) =>
    missingIn(refused)
      .map(({ verb, resource }) => `${verb} ${resource}`)
      .sort();
  const binding = (kind: string, name: string) =>
    object(`${RBAC}/v1`, 'RoleBinding', 'b', {
      roleRef: { apiGroup: RBAC, kind, name },
      subjects: [{ kind: 'ServiceAccount', name: 'default' }],
    });

  test('are listed all at once, for crds/, templates, hooks and roles, and granting them is enough', async () => {
    const web = await tenant();
    const chart = {
      'crds/widgets.yaml': [widgets(web.group)],
      'templates/all.yaml': [
        changed,
        widget(web.group, 'w'),
        object(`${RBAC}/v1`, 'ClusterRole', 'operator', { rules: [rule('', 'nodes', 'list watch')] }),
        object('scheduling.k8s.io/v1', 'PriorityClass', 'operator', { value: 1 }),
        asHook(object('v1', 'ServiceAccount', 'hook'), 'post-upgrade'),
      ],
    };
    const refused = await refusalOf(web, chart);
    const whole = ['clusterroles', 'priorityclasses', 'serviceaccounts', 'widgets'].flatMap((resource) =>
      ['get', 'create', 'patch', 'delete'].map((verb) => `${verb} ${resource}`),
    );
    const partial = ['get customresourcedefinitions', 'create customresourcedefinitions', 'list nodes', 'watch nodes'];
    expect(listOf(refused)).toEqual([...whole, ...partial].sort());
    expect(refused.cause).toMatchObject({ type: 'PermissionMissing', user: web.user });
    expect(refused.message).toMatch(/belongs in a trusted namespace.* list, watch on nodes in the cluster/);

    await web.grant(
      'ClusterRole',
      missingIn(refused).map(({ group, resource, verb }) => rule(group, resource, verb)),
    );
    expect(await web.deploy(chart, { wait: true })).toMatchObject({ ok: true, revision: 2 });
    expect(await web.driver.uninstall()).toMatchObject({ ok: true });
  });

  test.for<[string, object[], TestChart, string[]]>([
    ['create an object', [rule('batch', 'jobs', 'get patch delete')], [changed, job('j')], ['create jobs']],
    [
      'replace a hook',
      [rule('batch', 'jobs', 'get create patch')],
      [changed, asHook(job('j'), 'post-upgrade')],
      ['delete jobs'],
    ],
    [
      'grant what a role has',
      [rule(RBAC, 'roles', 'get create patch delete')],
      [changed, object(`${RBAC}/v1`, 'Role', 'r', { rules: [rule('', 'pods secrets', 'get')] })],
      ['get pods'],
    ],
    [
      'bind a role',
      [rule(RBAC, 'rolebindings', 'get create patch delete')],
      [changed, binding('ClusterRole', 'cluster-admin')],
      ['bind clusterroles'],
    ],
  ])('to %s stop the revision before it writes', async ([, rules, chart, missing]) => {
    const refused = await refusalOf(await tenant(...rules), chart);
    expect(listOf(refused)).toEqual(missing);
    expect(refused.message).not.toContain('trusted');
  });

  test.for<[string, TestChart]>([
    ['prune', [changed]],
    ['recreate', [changed, job('j', 'next')]],
  ])('to %s an object stop it too', async ([, chart]) => {
    const web = await tenant(rule('batch', 'jobs', 'get create patch'));
    await web.deployed([job('j')]);
    const [refused, writes] = await web.audited(() => web.deploy(chart, { recreate: [{}] }));
    expect([listOf(refused), writes]).toEqual([['delete jobs'], []]);
  });

  test('to finish a revision keep it from being stored', async () => {
    const web = await cluster.newRelease({
      inNamespace: [rule('', 'secrets', 'get create'), rule('', 'configmaps', '*')],
    });
    expect([listOf(await web.deploy([changed])), await web.statuses()]).toEqual([['patch secrets'], []]);
  });

  test('are not those that a role gives for the very names that are needed', async () => {
    const web = await tenant({ ...rule('', 'serviceaccounts', '*'), resourceNames: ['hook'] });
    expect(await web.deploy([asHook(object('v1', 'ServiceAccount', 'hook'), 'pre-install')])).toMatchObject({
      ok: true,
    });
  });

  test('do not include one to create a namespace that exists', async () => {
    const web = await tenant();
    expect(await web.deploy([changed], { createNamespace: true })).toMatchObject({ ok: true });
  });

  test('are not mistaken for trouble when a binding names a role that does not exist', async () => {
    const web = await tenant(rule(RBAC, 'rolebindings', '*'));
    const { cause } = await refusalOf(web, [configMap('a'), binding('Role', 'absent')]);
    expect(cause).toMatchObject({ type: 'ObjectRefused', object: { kind: 'RoleBinding' } });
  });
});
