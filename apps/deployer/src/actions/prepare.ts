import type { Inventory } from '@belay/api';
import type { Revision } from '@belay/helm';
import { shield, spare, survey, takeInventory } from '@belay/releases';
import type { Locked } from './job';

/**
 * Notes what exists so far, and keeps Helm from touching an object that is kept, or is another release's now.
 * `bases` are the revisions whose manifests the run goes by.
 */
export async function prepare(locked: Locked, bases: readonly Revision[]): Promise<Inventory | undefined> {
  const { facts, record, cluster } = locked;
  const { claim, history } = facts;
  const known = record.spec.inventory;
  if (bases.length === 0) return known;
  const inventory = known?.revision === history.at(-1)?.number ? known : await takeInventory(cluster, history, known);
  const findings = await survey(cluster, claim.storage, inventory?.objects ?? []);
  await shield(cluster, findings);
  const taken = findings.filter(({ state }) => state === 'taken').map(({ ref }) => ref);
  for (const base of bases) await spare(cluster, base, taken);
  return inventory;
}
