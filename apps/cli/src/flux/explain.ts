import { conditionOf, locationOf, type HelmRelease } from '@belay/flux';
import { named, type CommandLines } from '../command-lines';
import type { Summary } from '../status/summary';
import { describeStorage, detail } from '../why/details';
import type { Account } from '../why/explain';
import { action, type Advice } from '../why/explanation';
import { summarizeHelmRelease } from './summary';

export function explainHelmRelease(release: HelmRelease, others: readonly HelmRelease[], run: CommandLines): Account {
  const object = summarizeHelmRelease(release, others);
  const ready = conditionOf(release, 'Ready');
  const { storageNamespace, targetNamespace } = locationOf(release);
  const isQuoted = !ready?.message || object.message.includes(ready.message);
  return {
    object,
    cause: object.message,
    details: [
      ...detail('Helm', describeStorage(object)),
      ...detail(
        'Target',
        targetNamespace === storageNamespace ? '' : `Its objects are in namespace ${targetNamespace}.`,
      ),
      ...detail('Flux', isQuoted ? '' : `${ready.reason ?? ready.status}: ${ready.message}`),
    ],
    ...advise(object, run),
    awaited: object.reason === 'Repairing' ? ['plunger'] : [],
  };
}

function advise(object: Summary, run: CommandLines): Advice {
  const words = ['helmrelease', ...named(object)];
  const wake = run.flux(object.suspended ? 'resume' : 'reconcile', ...words);
  switch (object.reason) {
    case 'OwnershipConflict':
      return {
        next: 'Nothing: Belay cannot keep Flux from running both.',
        actions: [
          action('Remove this one, with no uninstall', run.flux('suspend', ...words), run.kubectl('delete', ...words)),
        ],
      };
    case 'FinalizerMissing':
      return {
        next: 'In enforce Belay puts it back. In observe it only reports.',
        actions: [action('Wake Flux', wake)],
      };
    case 'Repairing':
      return { next: 'Belay resumes it when the repair has ended.', actions: [] };
    case 'Suspended':
      return { next: 'Nothing until it is resumed.', actions: [action('Resume it', wake)] };
  }
  if (object.state === 'ready' || object.state === 'working') return { next: 'Flux drives it.', actions: [] };
  const fate = object.state === 'stalled' ? 'Flux has given up until it is changed or reset.' : 'Flux tries again.';
  return {
    next: `${fate} If Helm's storage is stuck, Belay repairs that in enforce, and reports it in observe.`,
    actions: [
      action("See whether Helm's storage is stuck", run.belay('doctor', ...named(object))),
      action('Have Flux start its attempts afresh', run.flux('reconcile', ...words, '--reset')),
    ],
  };
}
