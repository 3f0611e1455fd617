import type { Ownership } from '@belay/api';
import { done, requeueAfter, type ReconcileContext, type Result } from '@belay/controller';
import { backedUpRelease, ownOrDelete, revisionsAsOwners } from '@belay/helm';
import { formatKey, type KubeObject } from '@belay/k8s';
import type { Plunger } from '../context';
import { decide } from './decide';
import { observe, observeLive, recordsOfBackup } from './observe';

export function checkCache(
  plunger: Plunger,
  backup: KubeObject | undefined,
  recordsOn: (release: string) => readonly Ownership[],
): Result | undefined {
  const release = backup && backedUpRelease(backup);
  if (!backup || !release) return done;
  const records = recordsOfBackup(backup, release, recordsOn(formatKey(release)));
  const facts = observe(plunger, backup, release, records);
  // Outside its own namespace the plunger writes only as a release's identity, which it has from the record.
  const isOutOfReach = !facts.isInBelayNamespace && records.length === 0;
  return isOutOfReach || decide(facts) === 'keep' ? done : undefined;
}

export async function reconcile(
  plunger: Plunger,
  backup: KubeObject | undefined,
  { log, signal }: ReconcileContext,
): Promise<Result> {
  const { app, caches } = plunger;
  const release = backup && backedUpRelease(backup);
  if (!backup || !release) return done;
  const { facts, location } = await observeLive(plunger, backup, release, signal);
  const action = decide(facts);
  if (action === 'keep') return done;
  if (action === 'read history') return requeueAfter(app.settings.retryMax);

  const owners = action === 'delete' ? [] : revisionsAsOwners(facts.history ?? []);
  if (facts.isInBelayNamespace) await ownOrDelete(app.client, backup, owners, { signal });
  else if (location) await caches.inCluster(location, ({ client }) => ownOrDelete(client, backup, owners, { signal }));
  else return done;
  log.info({ backup: formatKey(backup.metadata), action }, 'making sure that a backup does not outlive its release');
  return done;
}
