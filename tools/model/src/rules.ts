// The model drives the apps' own pure decisions, which no other project may import.
/* eslint-disable @nx/enforce-module-boundaries */
import { locked } from '@belay/releases';
import { decide as decideDeploy, pinFor } from '../../../apps/deployer/src/decide';
import { withComparison } from '../../../apps/deployer/src/existing';
import { reportFor } from '../../../apps/deployer/src/report';
import { decideDeletion } from '../../../apps/finalizer/src/deletion';
import { departureOf, departureOfVanished } from '../../../apps/finalizer/src/departure';
import { orphaned, uninstalled } from '../../../apps/finalizer/src/endings';
import { decideProtection } from '../../../apps/finalizer/src/protection';
import { decide as decideOwnership } from '../../../apps/ownership/src/decide';
import { transition } from '../../../apps/ownership/src/transition';

export type { Observed } from '../../../apps/deployer/src/facts';
export type { DeletionFacts } from '../../../apps/finalizer/src/deletion';
export type { Departure } from '../../../apps/finalizer/src/departure';

/** A test swaps one of these for a broken one, to show that the checks can fail. */
export const RULES = {
  locked,
  decideOwnership,
  transition,
  decideDeploy,
  withComparison,
  pinFor,
  reportFor,
  decideProtection,
  decideDeletion,
  departureOf,
  departureOfVanished,
  orphaned,
  uninstalled,
};

export type Rules = typeof RULES;
