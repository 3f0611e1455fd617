import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../harness';
import { startCluster } from '../harness/cluster';
import { runDir } from '../harness/run-dir';
import { borrowControlPlane } from '../harness/shared-plane';
import { widgetCrd } from '../helm/fixture';

async function borrow() {
  const dir = mkdtempSync(join(runDir(), 'home-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return startCluster({ dir, helm: 4, plane: await borrowControlPlane() });
}

test('the next file gets the same control plane, without what this one added and without its audit log', async () => {
  const first = await borrow();
  const metadata = { namespace: await first.namespace(), name: 'held', finalizers: ['example.com/hold'] };
  await first.run('kubectl', ['apply', '-f', '-'], { input: widgetCrd('example.com') });
  await eventually(() => first.apply({ apiVersion: 'example.com/v1', kind: 'Widget', metadata }));
  await first.stop();

  const second = await borrow();
  onTestFinished(() => second.stop());
  expect(second.plane.server).toBe(first.plane.server);
  expect(second.plane.writes().filter(({ user }) => user === 'admin')).toEqual([]);
  expect(await second.kubectl('api-versions')).not.toContain('example.com');
  expect(await second.namespace()).toBe(metadata.namespace);
  await second.run('kubectl', ['apply', '-f', '-'], { input: widgetCrd('example.com') });
  expect(await eventually(() => second.kubectl('get', 'widgets', '-A', '-o', 'name'))).toBe('');
});

test('a control plane in which a file changed what was there is not lent again', async () => {
  const first = await borrow();
  await first.kubectl('label', 'namespace', 'default', 'changed=true');
  await first.stop();

  const second = await borrow();
  onTestFinished(() => second.stop());
  expect(await second.kubectl('get', 'namespaces', '-l', 'changed', '-o', 'name')).toBe('');
});
