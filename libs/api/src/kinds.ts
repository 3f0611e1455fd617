import { approvalDefinition } from './approval';
import { catalogEntryDefinition } from './catalog-entry';
import { toCrd, type Definition } from './definition';
import { metadataPolicyDefinition } from './metadata-policy';
import { ownershipDefinition } from './ownership';
import { releaseDefinition } from './release';

export const DEFINITIONS: readonly Definition[] = [
  releaseDefinition,
  approvalDefinition,
  ownershipDefinition,
  metadataPolicyDefinition,
  catalogEntryDefinition,
];

export function customResourceDefinitions(): ReturnType<typeof toCrd>[] {
  return DEFINITIONS.map(toCrd);
}
