import { API_VERSION, Releases, UNINSTALL_FINALIZER } from '@belay/api';
import { labelRevision } from '@belay/helm';
import {
  addFinalizer,
  ConfigMaps,
  Namespaces,
  PersistentVolumeClaims,
  removeFinalizer,
  withMetadata,
} from '@belay/k8s';
import type { GUARANTEES } from '../checker/check';
import { FOREIGN_FINALIZER } from '../foreign';
import { claim, eventually } from '../harness';
import type { Rogue } from './rogue';

/** A violation, and what the checker must say of it. Those of one guarantee build on each other. */
export type Plant = [says: RegExp, plant: (rogue: Rogue) => Promise<unknown>];

export const PLANTS: Record<keyof typeof GUARANTEES, Plant[]> = {
  'One owner': [
    [
      /the deployer changed secrets .* without the lock/,
      async (rogue) => labelRevision(await rogue.helm('deployer'), await rogue.newest(), { by: 'rogue' }),
    ],
    [
      /took the release from web, which had not been deleted/,
      async (rogue) => {
        const { namespace, name, uid } = (await (await rogue.rival()).get()).metadata;
        await rogue.record('ownership', { owner: { kind: Releases.kind, namespace, name, uid } });
      },
    ],
    [/for a Release that was not the owner/, (rogue) => rogue.lock('deployer').then(() => rogue.beginUpgrade('web'))],
    [/web still waits, though nobody owns/, (rogue) => rogue.record('finalizer', { phase: 'Orphaned' })],
  ],

  Once: [
    [
      /a second success with the inputs/,
      async (rogue) => {
        await rogue.lock('deployer');
        await rogue.mark('superseded', 'deployer');
        await rogue.beginUpgrade();
        await rogue.mark('deployed', 'deployer');
      },
    ],
    [/ConfigMap web is not as revision 2 has it/, ({ world, web }) => world.client.delete(ConfigMaps, web)],
    [/web asks for .*"new".*, which is not deployed/, ({ web }) => web.edit({ values: { of: 'new' } })],
    [
      /which its owner was not asking for/,
      async (rogue) => {
        await rogue.logged();
        await rogue.lock('deployer');
        await rogue.beginUpgrade();
      },
    ],
  ],

  'Never stuck': [
    [/revision 1 is uninstalling/, (rogue) => rogue.mark('uninstalling')],
    [/only \d+ ms after somebody else's operation/, (rogue) => rogue.mark('failed', 'plunger')],
    [/deployer-rogue still has the lock/, (rogue) => rogue.renewLease('deployer').then(() => rogue.lock('deployer'))],
    [
      /the plunger changed .*, which deployer-rogue was working on/,
      (rogue) => rogue.beginUpgrade().then(() => rogue.mark('failed', 'plunger')),
    ],
    [/took the lock from deployer-rogue, whose Lease had not expired/, (rogue) => rogue.lock('plunger')],
    [
      /revisions 2 and 3 are deployed/,
      async (rogue) => {
        await rogue.mark('deployed');
        await rogue.beginUpgrade();
        await rogue.mark('deployed');
      },
    ],
  ],

  'No orphan': [
    [
      /web owns a revision and has no finalizer/,
      (rogue) => rogue.edit(rogue.web, (live) => removeFinalizer(live, UNINSTALL_FINALIZER)),
    ],
    [/storage has no owner, and is not on record as orphaned/, ({ web }) => web.delete()],
    [/ConfigMap web is .* on no list of leftovers/, (rogue) => rogue.record('finalizer', { phase: 'Orphaned' })],
  ],

  Deletable: [
    [
      /put the finalizer on a Release that never owned a revision/,
      async (rogue) => rogue.edit(await rogue.rival(), (live) => addFinalizer(live, UNINSTALL_FINALIZER)),
    ],
    [/web owns nothing, and could not be deleted/, (rogue) => rogue.record('finalizer', { phase: 'Orphaned' })],
    [/the deletion of web still waits for Belay/, ({ web }) => web.delete()],
  ],

  'No surprise uninstall': [
    [
      /deleted configmaps web, though nobody had deleted an owner/,
      async (rogue) => (await rogue.helm('finalizer')).delete(ConfigMaps, rogue.web),
    ],
    [/changed secrets .*, though nobody had deleted an owner/, (rogue) => rogue.mark('uninstalling', 'finalizer')],
    [
      /uninstalled what rival was waiting to take over/,
      async (rogue) => {
        await rogue.mark('deployed');
        await rogue.rival();
        await rogue.web.delete();
        await rogue.logged();
        await rogue.lock('finalizer');
        await rogue.mark('uninstalling', 'finalizer');
      },
    ],
  ],

  'No data loss': [
    [
      /the deployer deleted configmaps web, which owns a claim, outside an uninstall/,
      async (rogue) => {
        const { uid = '' } = (await rogue.web.workload()) ?? {};
        await rogue.make(
          claim('data', { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'web', uid }] }),
        );
        await rogue.lock('deployer');
        await (await rogue.helm('deployer')).delete(ConfigMaps, rogue.web);
      },
    ],
    [
      /the deployer changed persistentvolumeclaims more, which holds data, outside an uninstall/,
      async (rogue) => {
        const { metadata } = await rogue.make(claim('more'));
        await (await rogue.helm('deployer')).delete(PersistentVolumeClaims, metadata);
      },
    ],
    [
      /the finalizer deleted namespaces .*, which nothing may delete/,
      async (rogue) => {
        const { world, web } = rogue;
        const name = web.namespace;
        await rogue.make({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
        const account = `--serviceaccount=${name}:default`;
        await world.kubectl('create', 'rolebinding', 'rogue', '-n', name, '--clusterrole=cluster-admin', account);
        const client = await rogue.helm('finalizer');
        await eventually(() => client.delete(Namespaces, { name }));
      },
    ],
  ],

  'Hands off': [
    [
      /the finalizer changed releases web, and did not keep its finalizer example.com\/hold/,
      (rogue) => rogue.edit(rogue.web, (live) => removeFinalizer(live, FOREIGN_FINALIZER)),
    ],
    [
      /did not keep its owner reference default, label team$/,
      (rogue) =>
        rogue.edit(rogue.web, (live) => withMetadata(live, { labels: { team: 'rogue' }, ownerReferences: [] })),
    ],
    [/edited its spec/, (rogue) => rogue.edit(rogue.web, (live) => ({ ...live, spec: { ...live.spec, adopt: true } }))],
    [
      /did not keep its spec.suspend/,
      async (rogue) => {
        await rogue.web.edit({ suspend: true });
        await rogue.edit(rogue.web, (live) => ({ ...live, spec: { ...live.spec, suspend: undefined } }));
      },
    ],
    [
      // No guard runs, so this replace drops what a guard would keep.
      /somebody else changed releases web, and did not keep .*annotation example.com\/note/,
      async ({ world, web }) => {
        const { metadata, spec } = await web.get();
        const rebuilt = { name: web.name, resourceVersion: metadata.resourceVersion };
        const body = { apiVersion: API_VERSION, kind: Releases.kind, metadata: rebuilt, spec };
        const path = `/apis/${API_VERSION}/namespaces/${web.namespace}/releases/${web.name}`;
        await world.client.request({ method: 'PUT', path, body });
      },
    ],
  ],
};
