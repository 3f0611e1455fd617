import type { Diagnosis } from '@belay/flux';
import { historyFromPayloads, diagnose, type Examination, type Problem, type Revision } from '@belay/helm';

export type FluxDiagnosis = Diagnosis<Revision, Problem>;

/** Returns what `planRepair` of libs/flux needs to know of Helm's storage. */
export function diagnoseForFlux(examination: Examination): FluxDiagnosis {
  const newest = examination.revisions.at(-1)?.reading;
  return {
    history: historyFromPayloads(examination),
    problems: diagnose(examination),
    hasUnfinishedInstallHook: newest?.state === 'read' && newest.hasUnfinishedInstallHook === true,
  };
}
