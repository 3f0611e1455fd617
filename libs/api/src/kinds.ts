import { toCrd, type Definition } from './definition';
import { ownershipDefinition } from './ownership';
import { releaseDefinition } from './release';

export const DEFINITIONS: readonly Definition[] = [releaseDefinition, ownershipDefinition];

export function customResourceDefinitions(): ReturnType<typeof toCrd>[] {
  return DEFINITIONS.map(toCrd);
}
