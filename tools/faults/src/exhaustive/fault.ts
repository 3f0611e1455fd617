import type { AppName } from '@belay/api';
import { appOf } from '../checker/changes';
import type { AuditedWrite } from '../harness';
import { isCertain, reportOf } from './reports';

export const SCENARIO_NAMES = [
  'install',
  'upgrade',
  'retry',
  'rollback',
  'requested-rollback',
  'approved-upgrade',
  'hand-over',
  'rename',
  'delete',
  'repair',
  'remote-upgrade',
  'remote-delete',
  'flux-amend',
  'flux-delete',
  'set-change',
  'set-delete',
  'notification',
] as const;
export type ScenarioName = (typeof SCENARIO_NAMES)[number];

export const CORE_APPS: readonly AppName[] = ['ownership', 'deployer', 'finalizer', 'plunger'];

/** The apps that get faults. What the core apps do for a set or a Notification, they do in other scenarios too. */
export function victimsIn(scenario: ScenarioName): readonly AppName[] {
  if (scenario.startsWith('set-')) return ['fleet'];
  return scenario === 'notification' ? ['notifications'] : CORE_APPS;
}

const WRITE_FAULTS = ['crash-before', 'crash-after', 'lose-reply', 'late-write'] as const;

/** Identifies one write of a run by what stays the same from one run to the next. */
export interface NumberedWrite {
  app: string;
  /** As in `deployer/create/secrets`, or `deployer/patch/releases.status.Deployed`. */
  signature: string;
  /** The position among the successful writes with that signature, from 1. */
  occurrence: number;
}

export type Fault = { scenario: ScenarioName } & (
  | ({ kind: (typeof WRITE_FAULTS)[number] } & NumberedWrite)
  | { kind: 'freeze'; app: string; /** As in `secrets.helm`. */ watch: string }
);

type Request = Pick<AuditedWrite, 'verb' | 'resource' | 'subresource' | 'body'>;

export function signatureOf(app: string, { verb, resource, subresource, body }: Request): string {
  const target = [resource, subresource, subresource === 'status' && reportOf(body)].filter(Boolean);
  return `${app}/${verb}/${target.join('.')}`;
}

/** Numbers the successful writes of a run, and leaves out the status writes that another run may not make. */
export function toWrites(audited: readonly AuditedWrite[]): NumberedWrite[] {
  const counts = new Map<string, number>();
  return audited.flatMap((write) => {
    const app = appOf(write) ?? '';
    const signature = signatureOf(app, write);
    const occurrence = (counts.get(signature) ?? 0) + 1;
    counts.set(signature, occurrence);
    if (write.subresource === 'status' && !isCertain(reportOf(write.body), occurrence)) return [];
    return { app, signature, occurrence };
  });
}

/**
 * In `hand-over`, the finalizer manager sets the new owner label only if it is quicker than the successor's upgrade.
 * The writes that this takes get their faults in `rename`, which has no upgrade.
 */
export function dependsOnRace(scenario: ScenarioName, { signature }: NumberedWrite): boolean {
  return scenario === 'hand-over' && /^finalizer\/\w+\/(ownerships|secrets|events)$/.test(signature);
}

export function faultsAt(scenario: ScenarioName, write: NumberedWrite): Fault[] {
  const kinds = WRITE_FAULTS.filter((kind) => kind !== 'late-write' || write.signature.endsWith('/secrets'));
  return kinds.map((kind) => ({ scenario, kind, ...write }));
}

export function isCrash({ kind }: Fault): boolean {
  return kind === 'crash-before' || kind === 'crash-after';
}

/** As in `upgrade/crash-after/deployer/patch/secrets/2`, or `install/freeze/finalizer/releases`. */
export function nameOf(fault: Fault): string {
  const target = fault.kind === 'freeze' ? [fault.app, fault.watch] : [fault.signature, fault.occurrence];
  return [fault.scenario, fault.kind, ...target].join('/');
}

/** Returns undefined unless `name` is the whole name of one fault. */
export function parseFault(name: string): Fault | undefined {
  const [first, second, app = '', ...rest] = name.split('/');
  const scenario = SCENARIO_NAMES.find((each) => each === first);
  const kind = WRITE_FAULTS.find((each) => each === second);
  const [watch, resource, occurrence = ''] = rest;
  if (scenario && second === 'freeze' && watch && rest.length === 1) return { scenario, kind: second, app, watch };
  if (!scenario || !kind || rest.length !== 3 || !/^[1-9]\d*$/.test(occurrence)) return undefined;
  return { scenario, kind, app, signature: [app, watch, resource].join('/'), occurrence: Number(occurrence) };
}
