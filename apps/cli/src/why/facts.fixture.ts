import { Ownerships, Releases, UNINSTALL_FINALIZER, type OwnerRef, type Ownership, type Release } from '@belay/api';
import type { Revision } from '@belay/helm';
import { recordName, statusFor, toTimestamp, type StatusUpdate } from '@belay/releases';
import type { BelayLiveness } from '../read/liveness';
import type { TimelineEntry } from '../read/timeline';
import type { WhyFacts } from './facts';

export const NOW = Date.parse('2030-01-01T12:00:00Z');
export const WEB = { cluster: 'local', namespace: 'shop', name: 'web' };

export const inSeconds = (seconds: number): string => toTimestamp(NOW + seconds * 1000);

export const ownerNamed = (name: string): OwnerRef => ({
  kind: 'Release',
  namespace: 'shop',
  name,
  uid: `uid-${name}`,
});

interface ReleaseFields extends Partial<StatusUpdate> {
  name?: string;
  spec?: object;
  metadata?: object;
  /** It has Belay's finalizer, and was deleted a minute ago. */
  terminating?: boolean;
}

/** A Release that names the Helm release shop/web, with the status that the apps would write. */
export function release({ name = 'web', spec, metadata, terminating, ...report }: ReleaseFields = {}): Release {
  const deletion = terminating && { deletionTimestamp: inSeconds(-60), finalizers: [UNINSTALL_FINALIZER] };
  const bare = Releases.schema.parse({
    metadata: {
      ...ownerNamed(name),
      resourceVersion: '1',
      generation: 1,
      creationTimestamp: inSeconds(-3600),
      ...deletion,
      ...metadata,
    },
    spec: {
      chart: { repository: 'https://charts.example.com', name: 'app', version: '1.x' },
      releaseName: 'web',
      ...spec,
    },
  });
  const { state = 'retrying', reason, message = 'It happened.' } = report;
  return reason ? { ...bare, status: statusFor(bare, { ...report, state, reason, message }, NOW) } : bare;
}

export function record(spec: Partial<Ownership['spec']> = {}): Ownership {
  const whole = { release: WEB, owner: ownerNamed('web'), phase: 'Owned', ...spec };
  return Ownerships.schema.parse({
    metadata: { name: recordName(whole), uid: 'record', resourceVersion: '1', creationTimestamp: inSeconds(-3600) },
    spec: { chart: { source: '', name: 'app', version: '1.0.0', digest: '' }, ...whole },
  });
}

export function revision(number: number, status: Revision['status'], labels: Revision['labels'] = {}): Revision {
  return { release: WEB, number, status, labels, uid: '', resourceVersion: '', createdAt: inSeconds(-60) };
}

export function entry(fields: Partial<TimelineEntry> = {}): TimelineEntry {
  const base = { id: '', source: '', time: inSeconds(-30), object: ownerNamed('web'), release: WEB, count: 1 };
  return { ...base, type: 'release.failed', reason: 'UpgradeFailed', message: 'It failed.', ...fields };
}

export function running(...apps: string[]): BelayLiveness {
  return { namespace: 'belay-system', replicas: apps.map((app) => ({ name: `${app}-1`, app, draining: false })) };
}

export function facts(known: Partial<WhyFacts>): WhyFacts {
  const key = { namespace: 'shop', name: known.release?.metadata.name ?? 'web' };
  return { key, records: [], rivals: [], timeline: [], gaps: [], now: NOW, ...known };
}
