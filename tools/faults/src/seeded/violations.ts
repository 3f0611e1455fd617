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
import { FOREIGN_FINALIZER } from '../objects';
import { claim, eventually } from '../harness';
import type { Violator } from './violator';

/**
 * The message that the checker must give, and the writes that cause it. The entries of one guarantee build on each
 * other.
 */
export type SeededViolation = [message: RegExp, violate: (violator: Violator) => Promise<unknown>];

export const SEEDED_VIOLATIONS: Record<keyof typeof GUARANTEES, SeededViolation[]> = {
  'One owner': [
    [
      /the deployer changed secrets .* without the lock/,
      async (violator) =>
        labelRevision(await violator.tenantClient('deployer'), await violator.newest(), { by: 'seeded' }),
    ],
    [
      /took the release from web, which had not been deleted/,
      async (violator) => {
        const { namespace, name, uid } = (await (await violator.rival()).get()).metadata;
        await violator.record('ownership', { owner: { kind: Releases.kind, namespace, name, uid } });
      },
    ],
    [
      /for a Release that was not the owner/,
      (violator) => violator.lock('deployer').then(() => violator.beginUpgrade()),
    ],
    [
      /created secrets .* as deployer-frozen, while deployer-seeded had the lock/,
      (violator) => violator.beginUpgrade({ replica: 'deployer-frozen' }),
    ],
    [/web still waits, though nobody owns/, (violator) => violator.record('finalizer', { phase: 'Orphaned' })],
  ],

  Once: [
    [
      /created jobs web-pre-upgrade, which had succeeded for revision 1/,
      async (violator) => {
        await violator.lock('deployer');
        await violator.startHook('pre-upgrade');
        await violator.hookSucceeded('pre-upgrade');
        await violator.deleteHook('pre-upgrade');
        await violator.startHook('pre-upgrade');
      },
    ],
    [
      /deleted jobs web-post-upgrade, a hook that was still running/,
      async (violator) => {
        violator.world.workloads.hold({ namespace: violator.web.namespace, hook: 'post-upgrade' });
        await violator.startHook('post-upgrade');
        await violator.deleteHook('post-upgrade');
      },
    ],
    [
      /created secrets .*v2, though nothing had changed since the revision before it/,
      (violator) => violator.mark('superseded', 'deployer').then(() => violator.beginUpgrade()),
    ],
    [/a second success with the inputs/, (violator) => violator.mark('deployed', 'deployer')],
    [/ConfigMap web is not as revision 2 has it/, ({ world, web }) => world.client.delete(ConfigMaps, web)],
    [/web asks for .*"new".*, which is not deployed/, ({ web }) => web.edit({ values: { of: 'new' } })],
    [
      /which its owner was not asking for/,
      async (violator) => {
        await violator.logged();
        await violator.lock('deployer');
        await violator.beginUpgrade();
      },
    ],
    [/a rollback that no failure called for/, (violator) => violator.beginRollback()],
    [
      /an upgrade that nobody had approved/,
      async (violator) => {
        await violator.web.edit({ approval: 'Manual' });
        await violator.logged();
        await violator.beginUpgradeWith({ of: 'new' });
      },
    ],
  ],

  'Never stuck': [
    [/revision 1 is uninstalling/, (violator) => violator.mark('uninstalling')],
    [/only \d+ ms after somebody else's operation/, (violator) => violator.mark('failed', 'plunger')],
    [
      /deployer-seeded still has the lock/,
      (violator) => violator.renewLease('deployer').then(() => violator.lock('deployer')),
    ],
    [
      /the plunger changed .*, which deployer-seeded was working on/,
      (violator) => violator.beginUpgrade().then(() => violator.mark('failed', 'plunger')),
    ],
    [/took the lock from deployer-seeded, whose Lease had not expired/, (violator) => violator.lock('plunger')],
    [
      /revisions 2 and 3 are deployed/,
      async (violator) => {
        await violator.mark('deployed');
        await violator.beginUpgrade();
        await violator.mark('deployed');
      },
    ],
  ],

  'No orphan': [
    [
      /web owns a revision and has no finalizer/,
      (violator) => violator.edit(violator.web, (live) => removeFinalizer(live, UNINSTALL_FINALIZER)),
    ],
    [/storage has no owner, and is not on record as orphaned/, ({ web }) => web.delete()],
    [/ConfigMap web is .* on no list of leftovers/, (violator) => violator.record('finalizer', { phase: 'Orphaned' })],
  ],

  Deletable: [
    [
      /put the finalizer on a Release that never owned a revision/,
      async (violator) => violator.edit(await violator.rival(), (live) => addFinalizer(live, UNINSTALL_FINALIZER)),
    ],
    [/web owns nothing, and could not be deleted/, (violator) => violator.record('finalizer', { phase: 'Orphaned' })],
    [/the deletion of web still waits for Belay/, ({ web }) => web.delete()],
  ],

  'No surprise uninstall': [
    [
      /deleted configmaps web, though nobody had deleted an owner/,
      async (violator) => (await violator.tenantClient('finalizer')).delete(ConfigMaps, violator.web),
    ],
    [
      /changed secrets .*, though nobody had deleted an owner/,
      (violator) => violator.mark('uninstalling', 'finalizer'),
    ],
    [
      /uninstalled what rival was waiting to take over/,
      async (violator) => {
        await violator.mark('deployed');
        await violator.rival();
        await violator.web.delete();
        await violator.logged();
        await violator.lock('finalizer');
        await violator.mark('uninstalling', 'finalizer');
      },
    ],
  ],

  'No data loss': [
    [
      /the deployer deleted configmaps web, which owns a claim, outside an uninstall/,
      async (violator) => {
        const { uid = '' } = (await violator.web.workload()) ?? {};
        await violator.make(
          claim('data', { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'web', uid }] }),
        );
        await violator.lock('deployer');
        await (await violator.tenantClient('deployer')).delete(ConfigMaps, violator.web);
      },
    ],
    [
      /the deployer changed persistentvolumeclaims more, which holds data, outside an uninstall/,
      async (violator) => {
        const { metadata } = await violator.make(claim('more'));
        await (await violator.tenantClient('deployer')).delete(PersistentVolumeClaims, metadata);
      },
    ],
    [
      /the finalizer deleted namespaces .*, which nothing may delete/,
      async (violator) => {
        const { world, web } = violator;
        const name = web.namespace;
        await violator.make({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
        const account = `--serviceaccount=${name}:default`;
        await world.kubectl('create', 'rolebinding', 'seeded', '-n', name, '--clusterrole=cluster-admin', account);
        const client = await violator.tenantClient('finalizer');
        await eventually(() => client.delete(Namespaces, { name }));
      },
    ],
  ],

  'Hands off': [
    [
      /the finalizer changed releases web, and did not keep its finalizer example.com\/hold/,
      (violator) => violator.edit(violator.web, (live) => removeFinalizer(live, FOREIGN_FINALIZER)),
    ],
    [
      /did not keep its owner reference default, label team$/,
      (violator) =>
        violator.edit(violator.web, (live) => withMetadata(live, { labels: { team: 'seeded' }, ownerReferences: [] })),
    ],
    [
      /edited its spec/,
      (violator) => violator.edit(violator.web, (live) => ({ ...live, spec: { ...live.spec, adopt: true } })),
    ],
    [
      /did not keep its spec.suspend/,
      async (violator) => {
        await violator.web.edit({ suspend: true });
        await violator.edit(violator.web, (live) => ({ ...live, spec: { ...live.spec, suspend: undefined } }));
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
