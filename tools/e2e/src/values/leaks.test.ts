import { describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, untilRefused, useWorld } from '../harness';

const world = useWorld({ settings: { BELAY_LOG_LEVEL: 'debug' } });

const PASSWORD = 'Zq9%zz w"Kx7/é';
const LOOKED_UP = 'Jv4%qqWm8';
/** Pieces of both, as they are and in base64, that survive any escaping. */
const TRACES = /Zq9|Kx7|%zz|Jv4|Wm8|%qq|WnE5|SnY0/i;

const LOOKUP = '(lookup "v1" "Secret" .Release.Namespace "other").data.password';
const object = (kind: string, rest: string) => `apiVersion: v1\nkind: ${kind}\n${rest}`;
const labelled = (value: string, more = '') =>
  object('ConfigMap', `metadata: {name: extra, labels: {a: {{ ${value} | quote }} }, ${more}}`);

async function scene(helm: 3 | 4) {
  const [deployer, finalizer, ownership] = await Promise.all([
    world.startApp('deployer', { helm }),
    world.startApp('finalizer', { helm }),
    world.startApp('ownership'),
  ]);
  const namespace = await world.namespace({ tenant: true });
  const secret = (name: string, stringData: object) =>
    world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, stringData });
  await secret('db', { password: PASSWORD, url: `postgres://app:${PASSWORD}@db/shop` });
  await secret('other', { password: LOOKED_UP });
  const valuesFrom = ['password', 'url'].map((key) => ({
    kind: 'Secret',
    name: 'db',
    valuesKey: key,
    targetPath: key,
  }));

  return {
    async create(name: string, template: string, spec: object = { valuesFrom }) {
      const chart = await world.publish(await testChart({ name, files: { 'templates/extra.yaml': template } }));
      return TestRelease.create(world, { namespace, name }, { chart, ...spec });
    },
    valuesFrom,
    /** Checks all that Belay has written or printed, once each of `releases` has its warning. */
    async expectNoTrace(releases: TestRelease[]) {
      const events = await eventually(async () => {
        const stream = await world.events({ namespace });
        const { items } = JSON.parse(await world.kubectl('get', 'events', '-n', namespace, '-o=json'));
        for (const { name } of releases) {
          const message = expect.stringMatching(/<hidden>|Invalid value/);
          expect(stream).toContainEqual(expect.objectContaining({ name, message }));
          expect(items).toContainEqual(
            expect.objectContaining({ involvedObject: expect.objectContaining({ name }), message }),
          );
        }
        return [stream, items];
      });
      expect(JSON.stringify(events)).not.toMatch(TRACES);
      expect(await world.kubectl('get', 'releases,ownerships', '-A', '-o=json')).not.toMatch(TRACES);
      for (const app of [deployer, finalizer, ownership]) expect(app.output()).not.toMatch(TRACES);
    },
  };
}

describe.each([3, 4] as const)('under Helm %i', (helm) => {
  test('an error says where and why, and nothing of a Secret or a lookup', async () => {
    const { create, expectNoTrace } = await scene(helm);
    const inUrl = (password: string) => `{{ urlParse (printf "postgres://app:%s@db:x/shop" (${password})) }}`;
    const urlParse = /templates\/extra\.yaml:1:3.* error calling urlParse: .*parse "<hidden>": invalid/;
    const ways: [name: string, template: string, message: string | RegExp, spec?: object][] = [
      ['url', '{{ urlParse .Values.url }}', urlParse],
      ['urlquery', inUrl('urlquery .Values.password'), urlParse],
      ['lookup', inUrl(`b64dec ${LOOKUP}`), urlParse, {}],
      [
        'fail',
        `{{ fail (printf "the password %s is too weak!" (b64dec ${LOOKUP})) }}`,
        '): the password <hidden> is too weak!',
        {},
      ],
      ['yaml', 'a: *{{ trunc 3 .Values.password }}', "unknown anchor '<hidden>'"],
      ['refused', labelled(`b64dec ${LOOKUP}`), 'metadata.labels: Invalid value: a valid label must', {}],
      [
        'hook',
        labelled('upper .Values.url', 'annotations: {helm.sh/hook: pre-install}'),
        /pre-install hook ConfigMap \S+extra .*Invalid value: a valid label must/,
      ],
    ];
    const releases = [];
    for (const [name, template, message, spec] of ways) {
      const release = await create(name, template, spec);
      await release.reaches('InstallFailed', message);
      // The Release is suspended, so that its retries do not slow the tests that follow.
      await release.edit({ suspend: true });
      releases.push(release);
    }
    await expectNoTrace(releases);
  });

  test('a test and an uninstall show nothing of the values that the revision was made with', async () => {
    const { create, expectNoTrace, valuesFrom } = await scene(helm);
    const hook = (event: string) => labelled('.Values.password', `annotations: {helm.sh/hook: ${event}}`);
    const refusal = 'ConfigMap "extra" is invalid: metadata.labels: Invalid value: a valid label must';
    const tested = await create('tested', hook('test'), { valuesFrom, test: { enable: true } });
    await tested.reaches('TestFailed', refusal);
    await tested.edit({ suspend: true });

    const deleted = await create('deleted', hook('pre-delete'));
    await deleted.deployed(1);
    await deleted.delete();
    await deleted.reaches('UninstallBlocked', refusal);
    await expectNoTrace([tested, deleted]);
  });

  test('a typo in a value that the Release shows is readable, beside values from a Secret', async () => {
    const { create, valuesFrom } = await scene(helm);
    const service = object(
      'Service',
      'metadata: {name: web}\nspec: {type: {{ .Values.service.type }}, ports: [{port: 80}]}',
    );
    const web = await create('web', service, { valuesFrom, values: { service: { type: 'Loadbalancer' } } });
    await web.reaches('InstallFailed', /Unsupported value: "Loadbalancer": supported values: .*"LoadBalancer"/);
  });
});

test("a policy that refuses a deletion does not get the object's data into the status", async () => {
  const { create, expectNoTrace } = await scene(4);
  const web = await create('web', object('ConfigMap', 'metadata: {name: held}\ndata: {a: {{ quote .Values.url }} }'));
  await web.deployed(1);
  const policy = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'hold' } };
  const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['configmaps'] };
  const refusal = { expression: 'false', reason: 'Forbidden', messageExpression: "'in use by ' + oldObject.data.a" };
  const spec = { matchConstraints: { resourceRules: [{ ...rule, resourceNames: ['held'] }] }, validations: [refusal] };
  await world.apply({ ...policy, kind: 'ValidatingAdmissionPolicy', spec });
  const binding = { policyName: 'hold', validationActions: ['Deny'] };
  await world.apply({ ...policy, kind: 'ValidatingAdmissionPolicyBinding', spec: binding });
  const tryDelete = () => world.kubectl('delete', 'configmap/held', '-n', web.namespace, '--dry-run=server');
  await untilRefused(tryDelete, TRACES);

  await web.delete();
  await web.reaches('UninstallBlocked', /ValidatingAdmissionPolicy 'hold' .*in use by <hidden>/);
  await expectNoTrace([web]);
});
