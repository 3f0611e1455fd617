import { randomBytes } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { amendRevision, deleteRevision, HelmStorage, labelRevision, readPayload, storageKey } from '@belay/helm';
import { manifestObjects, removeObjects, readObjectStates, withoutObjects, type Revision } from '@belay/helm';
import { rewriteRevision } from '@belay/helm';
import { addFinalizer, Secrets } from '@belay/k8s';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import {
  configMap,
  hook,
  job,
  startHelmFixture,
  VERSIONS,
  widgetCrd,
  type HelmFixture,
  type TestRelease,
} from './fixture';

let fixture: HelmFixture;
beforeAll(async () => void (fixture = await startHelmFixture()));
afterEach(() => fixture.proxy.releaseAll());
afterAll(() => fixture?.stop());

const PATIENT = { timeout: 120_000, interval: 100 };
const upgrade = { mode: 'upgrade' } as const;
const chart = { 'templates/map.yaml': configMap('web', '', '{html: "<é>"}') };
const newest = async (web: TestRelease) => (await web.history()).at(-1)!;
const manifestOf = async (web: TestRelease) => (await readPayload(fixture.client, await newest(web))).payload.manifest;
const objectsOf = async (web: TestRelease) => manifestObjects(fixture.client, await manifestOf(web), web.key.namespace);
const states = (findings) => Object.fromEntries(findings.map(({ ref, state }) => [ref.name, state]));
const base64 = (text: string) => Buffer.from(text).toString('base64');

async function storedJson(revision: Revision) {
  const secret = await fixture.client.get(Secrets, storageKey(revision));
  return gunzipSync(Buffer.from(Buffer.from(secret.data.release, 'base64').toString(), 'base64')).toString();
}

function overwrite(web: TestRelease, revision: Revision, release: string) {
  const patch = JSON.stringify({ data: { release: base64(release) } });
  return web.kubectl(['patch', 'secret', storageKey(revision).name, '-p', patch]);
}

describe.each(VERSIONS)('what %s stored', (version) => {
  test('is read as a history from metadata alone, and as a payload without the values', async () => {
    const web = await fixture.newRelease();
    await web.deployWithHelm(version, chart, { flags: ['--set=password=hunter2'] });
    await web.deployWithHelm(version, chart, { ...upgrade, flags: ['--set=password=hunter2'] });
    await web.deployWithHelm(version, {}, { name: 'other' });

    const history = await web.history();
    expect(history).toMatchObject([
      { release: web.key, number: 1, status: 'superseded' },
      { release: web.key, number: 2, status: 'deployed' },
    ]);
    expect(history[1].modifiedAt).toBeGreaterThanOrEqual(Date.parse(history[0].createdAt));
    expect(await readPayload(fixture.client, history[1])).toEqual({
      state: 'read',
      resourceVersion: history[1].resourceVersion,
      payload: {
        namespace: web.key.namespace,
        status: 'deployed',
        chart: { name: 'demo', version: '1.2.3', appVersion: '1.2.3' },
        manifest: expect.stringContaining(chart['templates/map.yaml']),
        hooks: [],
      },
    });
  });

  test('in mid-upgrade is unblocked by an amendment, but not by the label alone', async () => {
    const web = await fixture.newRelease();
    await web.deployWithHelm(version, chart);
    const slow = { ...chart, 'templates/hook.yaml': job('slow', hook('pre-upgrade')) };
    const abort = new AbortController();
    const run = web.deployWithHelm(version, slow, { ...upgrade, signal: abort.signal });
    await expect.poll(() => web.kubectl(['get', 'jobs', '-o=name']), PATIENT).toContain('slow');
    abort.abort();
    await expect(run).rejects.toMatchObject({ signal: 'SIGKILL' });
    await labelRevision(fixture.client, await newest(web), { status: 'failed' });

    expect(await newest(web)).toMatchObject({ status: 'failed' });
    expect(await readPayload(fixture.client, await newest(web))).toMatchObject({
      payload: { status: 'pending-upgrade', hooks: [{ name: 'slow', phase: 'Running' }] },
    });
    await expect(web.deployWithHelm(version, chart, upgrade)).rejects.toThrow('in progress');

    expect(await amendRevision(fixture.client, await newest(web), { status: 'failed' })).toBe('written');
    await web.deployWithHelm(version, chart, upgrade);
    expect(await web.statuses()).toEqual(['superseded', 'failed', 'deployed']);
  });

  test('keeps every other byte through an amendment', async () => {
    const web = await fixture.newRelease();
    await web.deployWithHelm(version, chart, { flags: ['--set=id=9007199254740993', '--labels=marker=ours'] });
    const before = await storedJson(await newest(web));

    const change = { status: 'failed', description: 'Repaired' } as const;
    expect(await amendRevision(fixture.client, await newest(web), change)).toBe('written');
    const after = await newest(web);
    expect(after.labels).toMatchObject({ status: 'failed', marker: 'ours' });
    expect(await storedJson(after)).toContain('9007199254740993');
    expect(await storedJson(after)).toBe(
      before.replace('"status":"deployed"', '"status":"failed"').replace('Install complete', 'Repaired'),
    );
    expect(await amendRevision(fixture.client, after, change)).toBe('unchanged');
  });

  test('names objects that it made, and can be made to forget some, in a List too', async () => {
    const web = await fixture.newRelease();
    const role = `role-${version}`;
    const { namespace } = web.key;
    const item = (name: string) => `- ${configMap(name, '', '{mode: "0644"}').replaceAll('\n', '\n  ')}\n`;
    const odd = {
      'templates/crlf.yaml': `# Comment\n---\n---\n${configMap('crlf')}`.replaceAll('\n', '\r\n'),
      'templates/twice.yaml': `metadata: {name: overridden}\n${configMap('twice')}`,
      'templates/list.yaml': `apiVersion: v1\nkind: List\nitems:\n${item('first')}${item('second')}`,
      'templates/role.yaml': `apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: ${role}, namespace: ignored}`,
    };
    await web.deployWithHelm(version, odd);

    const objects = await objectsOf(web);
    expect(Object.fromEntries(objects.map((object) => [object.name, object.namespace]))).toEqual({
      ...{ crlf: namespace, twice: namespace, first: namespace, second: namespace },
      [role]: undefined,
    });
    const before = await readObjectStates(fixture.client, web.key, objects);
    expect(before.map(({ state }) => state)).toEqual(Array(5).fill('present'));

    const manifest = (text: string) => withoutObjects(text, ({ name }) => name === 'first' || name === 'crlf');
    await amendRevision(fixture.client, await newest(web), { manifest });
    await web.runHelm(version, ['uninstall', web.key.name]);
    expect(states(await readObjectStates(fixture.client, web.key, objects))).toEqual({
      ...{ crlf: 'present', first: 'present' },
      ...{ twice: 'gone', second: 'gone', [role]: 'gone' },
    });
  });
});

describe('a revision', () => {
  async function installed() {
    const web = await fixture.newRelease();
    await web.deployWithHelm('helm3', chart);
    const revision = await newest(web);
    const touch = () => web.kubectl(['label', 'secret', storageKey(revision).name, 'theirs=yes']);
    return { web, revision, touch };
  }

  test('that somebody wrote since it was seen is neither amended nor deleted, but can be labelled', async () => {
    const { web, revision, touch } = await installed();
    await touch();
    expect(await amendRevision(fixture.client, revision, { status: 'failed' })).toBe('changed');
    expect(await deleteRevision(fixture.client, revision)).toBe('changed');
    expect(await labelRevision(fixture.client, revision, { ours: 'yes' })).toBe('written');
    expect((await newest(web)).labels).toMatchObject({ status: 'deployed', theirs: 'yes', ours: 'yes' });
    expect(await labelRevision(fixture.client, await newest(web), { ours: 'yes' })).toBe('unchanged');
  });

  test('that somebody writes while it is being amended is left as they wrote it', async () => {
    const { web, revision, touch } = await installed();
    const write = fixture.proxy.hold({ verb: 'patch', resource: 'secrets' });
    const amending = amendRevision(fixture.client, revision, { status: 'failed' });
    await write.arrived;
    await touch();
    write.release();
    expect(await amending).toBe('changed');
    expect(await web.statuses()).toEqual(['deployed']);
  });

  test('that is too full to rewrite gets only the label, and is not called written if that write lost a race', async () => {
    const { web, revision, touch } = await installed();
    const description = randomBytes(2 ** 20).toString('base64');
    const overfill = (state) => ({ ...state, info: { ...state.info, status: 'superseded', description } });
    const write = fixture.proxy.hold({ verb: 'patch', resource: 'secrets' });
    const rewriting = rewriteRevision(fixture.client, revision, overfill, {});
    await write.arrived;
    await touch();
    write.release();
    expect([await rewriting, await web.statuses()]).toEqual(['changed', ['deployed']]);

    expect(await rewriteRevision(fixture.client, await newest(web), overfill, {})).toBe('written');
    expect(await web.statuses()).toEqual(['superseded']);
    expect(await readPayload(fixture.client, await newest(web))).toMatchObject({ payload: { status: 'deployed' } });
  });

  test('is gone once deleted, even if a later install has stored one of the same number', async () => {
    const { web, revision } = await installed();
    expect(await deleteRevision(fixture.client, revision)).toBe('deleted');
    await web.deployWithHelm('helm3', chart);
    expect(await readPayload(fixture.client, revision)).toEqual({ state: 'gone' });
    expect(await amendRevision(fixture.client, revision, { status: 'failed' })).toBe('gone');
    expect(await labelRevision(fixture.client, revision, { ours: 'yes' })).toBe('gone');
    expect(await web.statuses()).toEqual(['deployed']);
  });

  test('that a finalizer holds does not count as deleted', async () => {
    const { web, revision } = await installed();
    const secret = await fixture.client.get(HelmStorage, storageKey(revision));
    await fixture.client.patch(HelmStorage, secret, (live) => addFinalizer(live, 'example.com/hold'));
    await expect(deleteRevision(fixture.client, await newest(web))).rejects.toThrow('finalizer example.com/hold');
  });

  test('that cannot be decoded stays in the history and says why', async () => {
    const { web, revision } = await installed();
    await overwrite(web, revision, 'hunter2!');
    const damaged = await newest(web);
    expect(await readPayload(fixture.client, damaged)).toEqual({ state: 'undecodable', cause: 'it is not base64' });
    await expect(amendRevision(fixture.client, damaged, { status: 'failed' })).rejects.toThrow(
      `Helm's Secret ${web.key.namespace}/sh.helm.release.v1.web.v1 cannot be amended: it is not base64.`,
    );
  });
});

describe("a release's objects", () => {
  async function deployed(...documents: string[]) {
    const web = await fixture.newRelease();
    await web.deployWithHelm('helm3', { 'templates/all.yaml': documents.join('---\n') });
    const objects = await objectsOf(web);
    return { web, objects, readStates: (client = fixture.client) => readObjectStates(client, web.key, objects) };
  }
  const annotate = (web: TestRelease, name: string, annotation: string) =>
    web.kubectl(['annotate', '--overwrite', `cm/${name}`, annotation]);

  test('are removed only if they are still its own, and never a CRD', async () => {
    const { web, readStates } = await deployed(
      ...['plain', 'deleted', 'kept', 'taken', 'unmarked'].map((name) => configMap(name)),
      configMap('held', 'finalizers: [example.com/hold]'),
      widgetCrd('never.test'),
    );
    await web.kubectl(['delete', 'cm/deleted']);
    await annotate(web, 'kept', 'helm.sh/resource-policy=keep');
    await annotate(web, 'taken', 'meta.helm.sh/release-name=other');
    await annotate(web, 'unmarked', 'meta.helm.sh/release-name-');

    const after = await removeObjects(fixture.client, await readStates(), web.key);
    const left = { kept: 'kept', taken: 'taken', unmarked: 'unmarked' };
    const removed = { plain: 'gone', deleted: 'gone', held: 'terminating' };
    expect(states(after)).toEqual({ ...left, ...removed, 'widgets.never.test': 'kept' });
    expect(states(await readStates())).toEqual({ ...left, ...removed, 'widgets.never.test': 'present' });
    expect(after).toContainEqual(expect.objectContaining({ finalizers: ['example.com/hold'] }));
    expect(after).toContainEqual(expect.objectContaining({ by: { ...web.key, name: 'other' } }));
  });

  test('are checked again if they changed after they were read', async () => {
    const { web, readStates } = await deployed(...['edited', 'taken', 'remade'].map((name) => configMap(name)));
    const before = await readStates();
    await annotate(web, 'edited', 'note=harmless');
    await annotate(web, 'taken', 'meta.helm.sh/release-namespace=elsewhere');
    await web.kubectl(['replace', '--force', '-f-'], await web.kubectl(['get', 'cm/remade', '-o=json']));

    const expected = { edited: 'gone', taken: 'taken', remade: 'present' };
    expect(states(await removeObjects(fixture.client, before, web.key))).toEqual(expected);
    expect(states(await readStates())).toEqual(expected);
  });

  test('are forbidden, not gone, without the permission to read or to delete them', async () => {
    const { web, readStates } = await deployed(configMap('web'));
    const nobody = fixture.client.as('nobody');
    const denied = (verb: string) => [{ state: 'forbidden', message: expect.stringContaining(`cannot ${verb}`) }];
    expect(await readStates(nobody)).toMatchObject(denied('get'));
    expect(await removeObjects(nobody, await readStates(), web.key)).toMatchObject(denied('delete'));
  });

  test('are not taken for gone when the API server fails', async () => {
    const { readStates } = await deployed(configMap('web'));
    fixture.proxy.fail({ resource: 'configmaps' }, { times: Infinity });
    await expect(readStates()).rejects.toMatchObject({ status: 500 });
  });

  test('are found in whichever version is served today, and are gone with their kind', async () => {
    const web = await fixture.newRelease();
    const served = () => web.kubectl(['api-versions']);
    await web.serveWidgets('moving.test');
    await web.deployWithHelm('helm3', {
      'templates/widget.yaml': 'apiVersion: moving.test/v1\nkind: Widget\nmetadata: {name: web}',
    });
    const objects = await objectsOf(web);

    await web.kubectl(['apply', '-f-'], widgetCrd('moving.test', { version: 'v2' }));
    await expect.poll(served, PATIENT).toContain('moving.test/v2');
    expect(states(await readObjectStates(fixture.client, web.key, objects))).toEqual({ web: 'present' });

    await web.kubectl(['delete', 'crd/widgets.moving.test']);
    expect(states(await readObjectStates(fixture.client, web.key, objects))).toEqual({ web: 'gone' });
    await expect.poll(served, PATIENT).not.toContain('moving.test');
    expect(await objectsOf(web)).toEqual(objects);
  });
});
