import { sampleHelmRelease } from '@belay/flux';
import { expect, test } from 'vitest';
import { CommandLines } from '../command-lines';
import { toOrphaned } from './orphans';

const configMap = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name });
const record = (namespace: string, spec = {}): any => ({
  spec: {
    release: { cluster: 'local', namespace, name: 'web' },
    owner: { kind: 'Release', namespace, name: 'web' },
    phase: 'Orphaned',
    leftovers: [configMap('web')],
    ...(namespace !== 'shop' && { targetNamespace: 'shop' }),
    ...spec,
  },
});
const owned = (namespace: string, spec = {}) =>
  record(namespace, { phase: 'Owned', inventory: { objects: [configMap('web')] }, ...spec });
const helmRelease = (fields: any = {}) =>
  sampleHelmRelease({
    metadata: { namespace: 'flux', ...fields.metadata },
    spec: { releaseName: 'web', targetNamespace: 'shop', ...fields.spec },
    status: fields.status ?? { inventory: { entries: [{ id: 'shop_web__ConfigMap', v: 'v1' }] } },
  });

const UNINSTALL = ['helm uninstall web -n shop'];
const LEFT = record('shop');
const MORE = record('shop', { leftovers: [configMap('web'), configMap('extra')] });
const BY_KUBECTL = ['kubectl delete configmap/web -n shop', 'kubectl delete secrets -n flux -l owner=helm,name=web'];

test.each([
  ['nobody has', LEFT, [], [], UNINSTALL],
  ['has its history in another namespace', record('flux'), [], [], BY_KUBECTL],
  ['a HelmRelease has', LEFT, [helmRelease()], [], undefined],
  ['a HelmRelease is about to have', MORE, [helmRelease({ status: {} })], [], undefined],
  ['a HelmRelease has in part', MORE, [helmRelease()], [], ['kubectl delete configmap/extra -n shop']],
  ['a deleted HelmRelease had', LEFT, [helmRelease({ metadata: { deletionTimestamp: 'now' } })], [], UNINSTALL],
  ['shares only its name with a HelmRelease', LEFT, [helmRelease({ spec: { targetNamespace: 'x' } })], [], UNINSTALL],
  ['a hidden HelmRelease has on record', LEFT, [], [owned('flux')], undefined],
  ["a tenant's own cluster claims to have", LEFT, [], [owned('flux', { scope: 'tenant' })], UNINSTALL],
  ['a Release has taken from Flux', record('flux'), [], [owned('shop')], undefined],
  ['a Release only waits for', record('flux'), [], [owned('shop', { inventory: undefined })], BY_KUBECTL],
])('the commands for an orphan on record that %s are as listed', (_, orphan, helmReleases, records, commands) => {
  const controllers: any = { helmReleases: new Map([['any', helmReleases]]), records: [orphan, ...records] };
  const finding = toOrphaned(orphan, controllers, true, new CommandLines([]));
  expect(finding?.next.flatMap((step) => step.commands)).toEqual(commands);
});
