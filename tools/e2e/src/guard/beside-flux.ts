import { CustomResourceDefinitions } from '@belay/k8s';
import { expect, test } from 'vitest';
import { eventually, type Flux, type World } from '../harness';
import { createSubject, HELM_RELEASE, RELEASE, Subject } from './subject';

/** Part of `keep.test.ts`, whose control plane and guard these tests share. */
export function besideFlux(world: World, flux: Flux): void {
  const mode = (value?: string): object => ({ annotations: { 'belay.dev/flux-mode': value } });

  test.each([
    ['enforce', undefined, true],
    ['off', undefined, false],
    ['off', 'observe', false],
    ['observe', 'off', false],
  ])('with %s on the namespace and %s on a HelmRelease, guarded is %s', async (ofNamespace, ofObject, guarded) => {
    const name = await world.namespace();
    await world.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, ...mode(ofNamespace) } });
    const fields = { metadata: mode(ofObject) };
    expect(await (await createSubject(world, HELM_RELEASE, fields, name)).isGuarded()).toBe(guarded);
    expect(await (await createSubject(world, RELEASE, fields, name)).isGuarded()).toBe(true);
  });

  test("a replace, then a delete: Flux's finalizer was never off, and the release is uninstalled", async () => {
    await flux.removeAll();
    await flux.start();
    const release = await flux.create({ namespace: await world.namespace(), name: 'web' });
    await release.deployed();
    const subject = new Subject(world, HELM_RELEASE, { namespace: release.namespace, name: release.name });
    const { spec } = await subject.get();
    // Stopped, Flux cannot put the finalizer back in time by luck.
    await flux.stop();

    expect((await subject.rebuild({ spec: spec as object })).metadata.finalizers).toEqual(['finalizers.fluxcd.io']);
    await release.delete();
    await flux.start();

    await release.gone();
    expect(await release.history()).toEqual([]);
    expect(await release.workload()).toBeUndefined();
  });

  test('flux resume resumes', async () => {
    await flux.start();
    const release = await flux.create({ namespace: await world.namespace(), name: 'web' }, { spec: { suspend: true } });
    await flux.cli('resume', 'helmrelease', 'web', '-n', release.namespace, '--wait=false');
    expect((await release.deployed()).spec.suspend).toBeUndefined();
  });

  test("Flux's CRD may go and come back", async () => {
    await flux.stop();
    await flux.removeAll();
    const crd = { name: 'helmreleases.helm.toolkit.fluxcd.io' };
    await world.client.delete(CustomResourceDefinitions, crd);
    await eventually(async () => !(await world.client.get(CustomResourceDefinitions, crd)));
    expect(await (await createSubject(world, RELEASE)).isGuarded()).toBe(true);

    await eventually(async () => {
      await flux.start();
      await flux.stop();
      expect(await (await createSubject(world, HELM_RELEASE)).isGuarded()).toBe(true);
    });
  });
}
