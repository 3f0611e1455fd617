import { describe } from 'vitest';
import {
  FLUX,
  handledAgo,
  LEGACY,
  MARKER,
  NOW,
  processed,
  renamed,
  REPAIR,
  requestedAgo,
  tableWithFinalizer,
  TO_PRUNE,
  type Given,
} from './facts.fixture';

describe('under our suspension', () => {
  const ours: Given = {
    suspendedBy: ['belay-plunger'],
    annotations: MARKER,
    finalizers: [FLUX, REPAIR],
    progress: { step: 'suspended' },
  };
  const recorded: Given = { ...ours, annotations: { ...MARKER, ...processed(2) }, progress: { step: 'recorded' } };
  // prettier-ignore
  tableWithFinalizer([
    ['the revision is recorded first', ours, 'record 2'],
    ['also if an earlier one had its number', { ...recorded, progress: { step: 'suspended' } }, 'record 2'],
    ['also if the record was taken off', { ...recorded, annotations: MARKER }, 'record 2'],
    ['and then deleted', recorded, 'delete 2'],
    ['so is an undecodable one', { ...recorded, stored: ['superseded', 'undecodable'] }, 'delete 2'],
    ['a failed one further down is not', { ...recorded, stored: ['superseded', 'failed', 'failed'] }, 'resume'],
    ['nor an undecodable one that Helm does not collide with, above an unfinished one', { ...ours, stored: ['uninstalling', 'undecodable', 'undecodable'], progress: { step: 'suspended', revision: 3, version: 'v3' } }, 'resume'],
    ['the one below is not', { ...recorded, stored: ['uninstalling'] }, 'resume'],
    ['whatever the progress annotation says', { ...recorded, stored: ['uninstalling'], progress: { step: 'suspended', revision: 1, version: 'v1' } }, 'resume'],
    ['nor one that has been written since', { ...recorded, progress: { step: 'recorded', version: 'old' } }, 'resume'],
    ['nor a sound one that the progress annotation names', { ...recorded, stored: ['superseded', 'deployed'] }, 'resume'],
    ['nor one that Flux is to uninstall, since its name has changed', { ...recorded, ...renamed }, 'resume'],
    ["nor someone else's, if it names no ServiceAccount", { ...recorded, isForeign: true }, 'resume'],
    ['a deletion lifts it', { ...recorded, deletedAgo: 0 }, 'resume'],
    ['a failed step lifts it', { ...recorded, notBefore: NOW + 1 }, 'resume'],
    ['one whose back-off is over does not', { ...recorded, notBefore: NOW }, 'delete 2'],
    ['a cluster that is away lifts it', { ...recorded, stored: 'unreachable' }, 'resume'],
    ['a Release that has come lifts it', { ...recorded, isOwnedByRelease: true }, 'resume'],
    ['observe lifts it', { ...recorded, mode: 'observe' }, 'resume'],
    ['off lifts it', { ...recorded, mode: 'off' }, 'resume'],
  ]);
});

describe('markers', () => {
  // prettier-ignore
  tableWithFinalizer([
    ['one on a resumed object is removed, in any mode', { annotations: MARKER, mode: 'off' }, 'remove marker'],
    ['one under a new suspension is removed, not believed', { annotations: MARKER, suspendedBy: ['flux'] }, 'remove marker'],
    ['the recorded revision is none', { annotations: processed(2), suspendedBy: ['belay-plunger'] }, 'none'],
    ["our finalizer does not outstay an operator's takeover", { finalizers: [REPAIR], suspendedBy: ['flux'], annotations: TO_PRUNE, progress: { step: 'recorded' } }, 'remove finalizer'],
    ["Cozystack's is believed alone", { annotations: LEGACY, suspendedBy: ['flux-plunger'] }, 'resume'],
    ['and removed when stale', { annotations: LEGACY }, 'remove marker'],
    ['but left to its owner short of enforce', { annotations: LEGACY, suspendedBy: ['flux-plunger'], mode: 'observe' }, 'none'],
  ]);
});

describe('after the resume', () => {
  const pruning: Given = {
    stored: [],
    finalizers: [FLUX, REPAIR],
    progress: { step: 'recorded' },
    annotations: { ...TO_PRUNE, ...requestedAgo(1) },
  };
  const status = { ...handledAgo(1), observedGeneration: 1, history: [{ name: 'web', version: 1 }] };
  const recovered: Given = { ...pruning, stored: ['deployed'], ready: ['True'], status };
  // prettier-ignore
  tableWithFinalizer([
    ['the progress annotation comes off', { ...pruning, annotations: {} }, 'clear progress'],
    ['it stays, with the finalizer, while only we know of some objects', { ...pruning, annotations: { ...TO_PRUNE, ...requestedAgo(600) } }, 'none'],
    ['the finalizer does not stay for a list with no progress annotation', { ...pruning, progress: undefined }, 'remove finalizer'],
    ['nor once the mode is lowered', { ...pruning, mode: 'observe' }, 'remove finalizer'],
    ['those objects are pruned once Flux has deployed', recovered, 'prune'],
    ['however late', { ...recovered, finalizers: [FLUX] }, 'prune'],
    ['not for a list with no progress annotation', { ...recovered, progress: undefined }, 'remove finalizer'],
    ['not on a status from before the resume', { ...recovered, status: { ...status, ...handledAgo(30) } }, 'none'],
    ['nor on one about another revision', { ...recovered, stored: ['superseded', 'deployed'], progress: { step: 'recorded', version: 'old' } }, 'none'],
    ['nor on one about an earlier spec', { ...recovered, status: { ...status, observedGeneration: 0 } }, 'none'],
    ['nor on one that is not ready', { ...recovered, ready: ['False'] }, 'none'],
    ['nor on one that has no history', { ...recovered, status: { ...status, history: undefined } }, 'none'],
    ['or an empty one', { ...recovered, status: { ...status, history: [] } }, 'none'],
    ['nor if Helm has the revision as failed', { ...recovered, stored: ['failed'] }, 'none'],
    ['or not at all', { ...recovered, stored: [] }, 'none'],
    ['nor in observe', { ...recovered, finalizers: [FLUX], mode: 'observe' }, 'none'],
  ]);
});
