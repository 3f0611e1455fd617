// The types of Belay's events. They are here because a Notification names them. Types are only ever added.

export const EVENT_TYPES = [
  'ownership.granted',
  'ownership.conflicted',
  'ownership.released',
  'release.deployed',
  'release.failed',
  'release.repaired',
  'release.held',
  'release.drifted',
  'release.degraded',
  'release.recovered',
  'release.uninstalled',
  'release.orphaned',
  'metadata.restored',
  'rollout.held',
  'rollout.halted',
  'rollout.finished',
] as const;

export type EventType = (typeof EVENT_TYPES)[number];

export const WARNING_EVENTS: readonly EventType[] = [
  'ownership.conflicted',
  'release.failed',
  'release.drifted',
  'release.degraded',
  'release.orphaned',
  'rollout.halted',
];
