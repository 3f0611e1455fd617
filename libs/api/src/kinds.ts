import { approvalDefinition } from './approval';
import { catalogEntryDefinition } from './catalog-entry';
import { toCrd, type Definition } from './definition';
import { metadataPolicyDefinition } from './metadata-policy';
import { notificationDefinition } from './notification';
import { ownershipDefinition } from './ownership';
import { releaseDefinition } from './release';
import { releaseSetDefinition } from './release-set';

export const DEFINITIONS: readonly Definition[] = [
  releaseDefinition,
  releaseSetDefinition,
  approvalDefinition,
  ownershipDefinition,
  metadataPolicyDefinition,
  catalogEntryDefinition,
  notificationDefinition,
];

export function customResourceDefinitions(): ReturnType<typeof toCrd>[] {
  return DEFINITIONS.map(toCrd);
}
