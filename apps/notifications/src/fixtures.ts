import type { Notification, QueuedEvent, TrackedProblem, Tracking } from '@belay/api';
import type { Finding } from './subjects/subject';

export const NOW = Date.parse('2030-01-02T03:00:00Z');
export const MINUTE = 60_000;
export const TENANCY = { namespace: 'belay-system', trustedNamespaces: ['belay-system'] };
export const WEB = { kind: 'Release', namespace: 'shop', name: 'web', uid: 'uid-web' };

/** The time so many milliseconds from `NOW`. */
export const at = (offset: number): string => new Date(NOW + offset).toISOString();

export function aTracking(fields: Partial<Tracking> = {}): Tracking {
  return { generation: 1, since: at(-600 * MINUTE), problems: [], events: [], seen: [], ...fields };
}

export function aNotification(
  spec: Partial<Notification['spec']> = {},
  status: Partial<Notification['status']> = { tracking: aTracking() },
  namespace = 'shop',
): Notification {
  return {
    metadata: { namespace, name: 'chat', uid: 'uid', resourceVersion: '1', generation: 1, creationTimestamp: at(0) },
    spec: { format: 'Slack', secretRef: { name: 'chat' }, allNamespaces: false, ...spec },
    status: { observedGeneration: 1, conditions: [], ...status },
  };
}

export function anEvent(fields: Partial<QueuedEvent> = {}): QueuedEvent {
  const words = { reason: 'DriftCorrected', message: 'Corrected drift.' };
  return { id: 'event', type: 'release.drifted', time: at(-1000), object: WEB, ...words, ...fields };
}

/** One that the receiver has been told of. */
export function aProblem(fields: Partial<TrackedProblem> = {}): TrackedProblem {
  const event = anEvent({ id: 'problem', type: 'release.failed', reason: 'UpgradeFailed', message: 'It failed.' });
  return { ...event, isDue: false, isTold: true, ...fields };
}

export function anEnd(offset = 0): NonNullable<TrackedProblem['end']> {
  return { time: at(offset), isRecovery: true, reason: 'Deployed', message: 'It is deployed.' };
}

export function failing(fields: Partial<Extract<Finding, { state: 'present' }>> = {}): Finding & { state: 'present' } {
  const words = { reason: 'UpgradeFailed', message: 'It failed. Belay tries again.', summary: 'It failed.' };
  return { state: 'present', since: NOW, generation: 1, ...words, ...fields };
}

export function well(overBefore = 0): Finding {
  return { state: 'absent', overBefore, reason: 'Deployed', message: 'It is deployed.', isRecovery: true };
}
