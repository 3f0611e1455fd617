import type { Diagnosis } from '@belay/flux';
import { historyFromPayloads, diagnose, type DecodedHistory, type Problem, type Revision } from '@belay/helm';

export type FluxDiagnosis = Diagnosis<Revision, Problem>;

/** Returns what `planRepair` of libs/flux needs to know of Helm's storage. */
export function diagnoseForFlux(decodedHistory: DecodedHistory): FluxDiagnosis {
  const newest = decodedHistory.revisions.at(-1)?.reading;
  return {
    history: historyFromPayloads(decodedHistory),
    problems: diagnose(decodedHistory),
    hasUnfinishedInstallHook: newest?.state === 'read' && newest.hasUnfinishedInstallHook === true,
  };
}
