import { Releases, type Release } from '@belay/api';
import { chartUnavailable } from '@belay/inputs';
import { claimOf, storageLabels, type Claim } from '@belay/releases';
import { decide, type Decision } from './decide';
import type { Observed } from './facts';
import { attemptKey } from './rules/remediation';

export const NOW = Date.parse('2030-01-01T00:00:00Z');
export const tenancy = { namespace: 'belay-system', trustedNamespaces: [] };

export const releaseOf = (name: string, spec = {}, metadata = {}): Release =>
  Releases.schema.parse({
    metadata: {
      namespace: 'shop',
      name,
      uid: name,
      resourceVersion: '1',
      creationTimestamp: '2029-01-01T00:00:00Z',
      ...metadata,
    },
    spec: { chart: { configMapRef: { name: 'chart' } }, releaseName: 'web', ...spec },
  });
export const me = claimOf(releaseOf('web'), tenancy);
export const rival = claimOf(releaseOf('rival'), tenancy);

export const chart = { name: 'app', version: '1.0.0', digest: 'chart' };
export const inputs = { chart, source: 'source', values: () => Promise.resolve([]), digest: 'new' };

/** With no digest it is a person's, and inherits the labels before it. */
type Stored = [status: string, digest?: string, owner?: Claim];

interface Scene {
  spec?: object;
  revisions?: Stored[];
  record?: object | null;
  others?: Claim[];
}

export function historyOf(revisions: Stored[]): object[] {
  let labels = {};
  return revisions.map(([status, digest, owner = me], index) => {
    if (digest) labels = storageLabels({ digest, owner: owner.ownerHash, replica: 'deployer-1', revision: index + 1 });
    return { number: index + 1, status, labels, createdAt: new Date(NOW).toISOString() };
  });
}

/** The facts of an owner whose record is up to date, but for what the scene says. */
export function factsOf({ spec, revisions = [], record = {}, others = [rival], ...rest }: Scene): Observed {
  const release = releaseOf('web', spec);
  const claim = claimOf(release, tenancy);
  const synced = {
    crds: { policy: release.spec.crds },
    inventory: { revision: revisions.length, objects: [] },
    chart: { ...chart, source: 'source' },
  };
  const owned = { release: { cluster: 'local', ...me.storage }, owner: me.owner, phase: 'Owned' };
  return {
    release,
    claim,
    claims: [claim, ...others],
    record: record ? { spec: { ...owned, ...synced, ...record } } : undefined,
    history: historyOf(revisions),
    ineligible: new Set(),
    desired: { inputs, digest: 'new', nextAt: Infinity },
    settings: { stuckAfter: 60_000, recheck: 7000 },
    now: NOW,
    ...rest,
  } as unknown as Observed;
}

export const decided = (scene: Scene): Decision => decide(factsOf(scene));

export function outcome(scene: Scene): string {
  const { action, status } = decided(scene);
  if (!action) return `${status.state} ${status.reason}`;
  if (action.type === 'install' || action.type === 'upgrade') return `${action.type} ${action.revision}`;
  if (action.type === 'sync record') return `sync: ${action.reason}`;
  return action.type === 'roll back' ? `roll back to ${action.to}` : action.type;
}

export const SYNCED: Stored[] = [['deployed', 'new']];
export const BEHIND: Stored[] = [['deployed', 'old']];
export const FAILED: Stored[] = [...BEHIND, ['failed', 'new']];
export const lock = { replica: 'deployer-1', operation: 'upgrade', revision: 2 };
export const down = { problem: chartUnavailable('down', { permanent: false }), nextAt: NOW + 1 };
export const attempts = (dueIn: number, digest = 'new'): { attempts: object } => ({
  attempts: {
    of: attemptKey(releaseOf('web'), digest),
    reason: 'UpgradeFailed',
    message: 'no',
    nextAt: new Date(NOW + dueIn).toISOString(),
  },
});

export const ROLLBACK = { remediation: { retries: 1, rollback: true } };
export const TESTED = { ...ROLLBACK, test: { enable: true } };
/** A scene whose last attempt left `revision` failed, and whose back-off is over. */
export const failure = (spec: object, revisions: Stored[], change = {}, record = {}): Scene => {
  const of = attemptKey(releaseOf('web', spec), 'new');
  return {
    spec,
    revisions,
    record: { ...record, attempts: { ...attempts(0).attempts, of, revision: 2, failedRevisions: 1, ...change } },
  };
};
