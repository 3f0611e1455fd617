import { afterAll, beforeAll, expect, test } from 'vitest';
import { configMap, hook, packChart, startHelmFixture, VERSIONS } from '../helm/fixture';
import { EngineDriver } from './driver';

let fixture;
beforeAll(async () => (fixture = await startHelmFixture()));
afterAll(() => fixture.stop());

test.each(VERSIONS)(
  'a release that %s renders is installed, upgraded, rolled back and uninstalled',
  async (version) => {
    const web = await fixture.newRelease();
    const { client } = fixture;
    const driver = new EngineDriver(fixture.helm[version], web.target, { client, storage: client });
    const chartOf = (...names) =>
      packChart({
        'templates/hook.yaml': configMap('hook', hook('"pre-install,post-upgrade"')),
        ...Object.fromEntries(
          names.map((name) => [`templates/${name}.yaml`, configMap(name, '', '{at: "{{ .Release.Revision }}"}')]),
        ),
      });
    const objects = () =>
      web.kubectl(['get', 'configmaps', '-o', 'jsonpath={range .items[*]}{.metadata.name}={.data.at} {end}']);

    expect(await driver.deploy(await chartOf('a', 'b'))).toMatchObject({ ok: true, revision: 1 });
    expect(await driver.deploy(await chartOf('a', 'c'))).toMatchObject({
      ok: true,
      revision: 2,
      deleted: [{ name: 'b' }],
    });
    expect(await objects()).toBe('a=2 c=2 hook= ');
    expect(await driver.rollBack(1)).toMatchObject({ ok: true, revision: 3 });
    expect(await objects()).toBe('a=1 b=1 hook= ');
    expect(await web.statuses()).toEqual(['superseded', 'superseded', 'deployed']);
    expect(await driver.uninstall()).toMatchObject({ ok: true });
    expect([await objects(), await web.statuses()]).toEqual(['hook= ', []]);
  },
);
