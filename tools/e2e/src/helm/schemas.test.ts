import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { sourceOf } from '@belay/values';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { packChart, startHelmFixture, VERSIONS, type HelmFixture, type TestRelease } from './fixture';

const PRIVATE = 'Zq7-private';
const served: Record<string, object> = {};
const askedBy: string[] = [];
const server = createServer((request, response) => {
  askedBy.push(request.headers['user-agent'] ?? '');
  const schema = served[request.url ?? ''];
  response.end(schema ? JSON.stringify(schema) : PRIVATE);
});
let fixture: HelmFixture;
let web: TestRelease;
let url: string;
let file: string;

beforeAll(async () => {
  fixture = await startHelmFixture();
  web = await fixture.newRelease();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  file = `file://${join(fixture.plane.dir, 'private.json')}`;
  writeFileSync(new URL(file), JSON.stringify({ enum: [PRIVATE] }));
  served['/enum.json'] = { enum: [PRIVATE] };
  served['/invalid.json'] = { properties: { [PRIVATE]: { type: PRIVATE } } };
  served['/to-file.json'] = { $ref: file };
  served['/to-private.json'] = { $ref: PRIVATE };
  served['/k8s/all.json'] = { definitions: { port: { $ref: 'port.json' } } };
  served['/k8s/port.json'] = {
    anyOf: [{ type: 'integer' }, { type: 'array', items: { $ref: 'all.json#/definitions/port' } }],
  };
});
afterAll(async () => {
  server.close();
  await fixture?.stop();
});

const schema = (a: object, more = {}) => JSON.stringify({ properties: { a }, ...more });
const own = (a: object, more = {}) => ({ 'values.schema.json': schema(a, more) });

describe.each(VERSIONS)('%s', (version) => {
  const render = async (files: Record<string, any>, values: Record<string, unknown> = { a: 1 }) => {
    const fetchFile = async (url: URL) => Buffer.from(await (await fetch(url)).arrayBuffer());
    const request = {
      mode: 'install',
      revision: 1,
      chart: await packChart(files),
      values: [sourceOf(values)],
    } as const;
    return (await fixture.helm[version].render({ ...web.target, fetch: fetchFile }, request)) as any;
  };

  test('a reference to a file is refused, however it is spelled and wherever it stands', async () => {
    const subchart = await packChart(own({ $ref: file }));
    const charts = [
      own({ $ref: file }),
      own({ $ref: file.replace('file:///', '') }),
      own({ $ref: 'private.json' }, { $id: file.replace('private', 'other') }),
      own({ $ref: '#/default' }, { default: { $ref: file } }),
      own({}, { $schema: file }),
      own({ $ref: `${url}/to-file.json` }),
      { 'values.schema.json': schema({ $ref: file }).replace('$ref', '\\u0024r\\u0065f') },
      { 'charts/demo-1.2.3.tgz': subchart },
    ];
    for (const files of charts) {
      expect(await render(files, { a: 1, demo: { a: 1 } })).toMatchObject({
        cause: { type: 'RenderFailed' },
        message: expect.stringMatching(/values\.schema\.json refers to .*a file\. A schema may refer only to itself/),
      });
    }
  });

  test('a reference within a schema stays there, whatever its id', async () => {
    // Go spells each of these otherwise once it has added a fragment, and then takes it for another document.
    for (const $id of [`${file}?`, file.replace('///', '/'), `${url}/enum.json?`]) {
      const files = own({ $ref: '#' }, { $id, type: 'object' });
      expect(await render(files, { a: {} })).toMatchObject({ ok: true });
      expect((await render(files)).message).toContain('want object');
    }
  });

  test('nothing that a URL returned is quoted, and helm itself asks none', async () => {
    const messages = [];
    for (const name of ['enum', 'invalid', 'text', 'to-private'])
      messages.push((await render(own({ $ref: `${url}/${name}.json` }))).message);
    expect(messages).toEqual([
      expect.stringMatching(/specifications of the schema: at '\/a'$/),
      expect.stringContaining('schema'),
      `values.schema.json refers to ${url}/text.json, which is not JSON`,
      `values.schema.json refers to ${url}/to-private.json, which leads to another schema, which is not JSON`,
    ]);
    expect(messages.join()).not.toContain('Zq7');
    expect(askedBy.filter((agent) => /helm|go-http/i.test(agent))).toEqual([]);
  });

  test('values are checked against remote schemas, and the revision keeps the schema of the chart', async () => {
    const files = own({ $ref: `${url}/k8s/all.json#/definitions/port` });
    const { release } = await render(files, { a: [80, [443]] });
    expect(atob(JSON.parse(release.json.chart).schema)).toBe(files['values.schema.json']);
    expect((await render(files, { a: ['http'] })).message).toContain("at '/a/0': got string, want integer");
  });

  test('a reference to a part with an id of its own works, and one that is never used does no harm', async () => {
    const id = `${url}/never-asked.json`;
    const files = own({ $ref: id }, { $defs: { size: { $id: id, enum: ['small'] } }, examples: [{ $ref: file }] });
    expect(await render(files, { a: 'small' })).toMatchObject({ ok: true });
    expect((await render(files)).message).toContain("'small'");
  });
});
