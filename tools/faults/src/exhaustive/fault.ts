import { appOf } from '../checker/changes';
import type { AuditedWrite } from '../harness';

export const SCENARIO_NAMES = [
  'install',
  'upgrade',
  'retry',
  'rollback',
  'requested-rollback',
  'approved-upgrade',
  'hand-over',
  'delete',
  'repair',
  'remote-upgrade',
  'remote-delete',
  'flux-amend',
  'flux-delete',
] as const;
export type ScenarioName = (typeof SCENARIO_NAMES)[number];

const WRITE_FAULTS = ['crash-before', 'crash-after', 'lose-reply', 'late-write'] as const;

/** Identifies one write of a run by what stays the same from one run to the next. */
export interface NumberedWrite {
  app: string;
  /** As in `deployer/create/secrets`, or `deployer/patch/releases.status`. */
  signature: string;
  /** The position among the successful writes with that signature, from 1. */
  occurrence: number;
}

export type Fault = { scenario: ScenarioName } & (
  | ({ kind: (typeof WRITE_FAULTS)[number] } & NumberedWrite)
  | { kind: 'freeze'; app: string; /** As in `secrets.helm`. */ watch: string }
);

type Request = Pick<AuditedWrite, 'verb' | 'resource' | 'subresource'>;

export function signatureOf(app: string, { verb, resource, subresource }: Request): string {
  return `${app}/${verb}/${resource}${subresource && `.${subresource}`}`;
}

/** Numbers the successful writes of a run. */
export function toWrites(audited: readonly AuditedWrite[]): NumberedWrite[] {
  const counts = new Map<string, number>();
  return audited.map((write) => {
    const app = appOf(write) ?? '';
    const signature = signatureOf(app, write);
    const occurrence = (counts.get(signature) ?? 0) + 1;
    counts.set(signature, occurrence);
    return { app, signature, occurrence };
  });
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
