import { conditionOf, locationOf, type HelmRelease } from '@belay/flux';
import { named, type CommandLines } from '../command-lines';
import { assess, summarizeHelmRelease } from '../status/helm-release';
import type { ObjectSummary } from '../status/summary';
import { describeStorage, detail } from './details';
import { suggestion, type Advice, type PartialAnswer } from './explanation';

export function explainHelmRelease(
  release: HelmRelease,
  others: readonly HelmRelease[],
  run: CommandLines,
): PartialAnswer {
  const object = summarizeHelmRelease(release, others);
  const { found } = assess(release, others);
  const ready = conditionOf(release, 'Ready');
  const { storageNamespace, targetNamespace } = locationOf(release);
  const target = targetNamespace !== storageNamespace && `Its objects are in namespace ${targetNamespace}.`;
  const isQuoted = !ready?.message || object.message.includes(ready.message);
  return {
    object,
    cause: object.message,
    details: [
      ...detail('Helm', describeStorage(object)),
      ...detail('Target', target),
      ...detail('Flux', isQuoted ? '' : `${ready.reason ?? ready.status}: ${ready.message}`),
    ],
    ...advise(object, found, run),
    awaited: found === 'repair' ? ['plunger'] : [],
  };
}

function advise(object: ObjectSummary, found: ReturnType<typeof assess>['found'], run: CommandLines): Advice {
  const words = ['helmrelease', ...named(object)];
  const reconcile = run.flux(object.suspended ? 'resume' : 'reconcile', ...words);
  switch (found) {
    case 'shared release':
      return {
        next: 'Nothing: Belay cannot keep Flux from running both.',
        actions: [
          suggestion(
            'Remove this one, with no uninstall',
            run.flux('suspend', ...words),
            run.kubectl('delete', ...words),
          ),
        ],
      };
    case 'lost finalizer':
      return {
        next: 'In enforce Belay puts it back. In observe it only reports.',
        actions: [suggestion('Have Flux reconcile it', reconcile)],
      };
    case 'repair':
      return { next: 'Belay resumes it when the repair has ended.', actions: [] };
    case undefined:
      break;
  }
  if (object.state === 'paused')
    return { next: 'Nothing until it is resumed.', actions: [suggestion('Resume it', reconcile)] };
  if (object.state === 'ready' || object.state === 'working') return { next: 'Flux drives it.', actions: [] };
  const outlook = object.state === 'stalled' ? 'Flux has given up until it is changed or reset.' : 'Flux tries again.';
  return {
    next: `${outlook} If Helm's storage is stuck, Belay repairs that in enforce, and reports it in observe.`,
    actions: [
      suggestion("See whether Helm's storage is stuck", run.belay('doctor', ...named(object))),
      suggestion('Have Flux start its attempts afresh', run.flux('reconcile', ...words, '--reset')),
    ],
  };
}
