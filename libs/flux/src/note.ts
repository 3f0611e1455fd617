import type { Inventory } from '@belay/api';
import * as z from 'zod';
import { annotated, type HelmRelease } from './helm-release';
import { REPAIR_NOTE, UNLISTED } from './names';

const noteSchema = z.object({
  /** `amending`, then `amended` or `refused`; or `suspended`, then `recorded`. `restored` is for an uninstall. */
  step: z.enum(['amending', 'amended', 'refused', 'suspended', 'recorded', 'restored']),
  /** How often Flux has been asked to uninstall it. */
  restores: z.int().optional(),
  revision: z.int(),
  /** The resourceVersion of its Secret when the repair was decided on. */
  version: z.string(),
  /** Kept for an orphan's record, in case the cluster stops answering. */
  cluster: z.string().regex(/^(local|[0-9a-f-]{36})$/),
});

const unlistedSchema = z.array(
  z.object({
    apiVersion: z.string(),
    kind: z.string(),
    namespace: z.string().optional(),
    name: z.string(),
    keep: z.boolean().optional(),
    dropped: z.boolean().optional(),
  }),
);

/** What the next replica needs to finish a repair. Anyone who may edit the object can forge it, so it authorises nothing. */
export type Note = z.infer<typeof noteSchema>;

export function noteOf(release: HelmRelease): Note | undefined {
  return read(release, REPAIR_NOTE, noteSchema);
}

export function noted(release: HelmRelease, note: Note | undefined): HelmRelease {
  return annotated(release, { [REPAIR_NOTE]: note && JSON.stringify(note) });
}

/** The objects that no stored revision lists any more, because the plunger deleted the one that did. */
export function unlistedOf(release: HelmRelease): Inventory['objects'] {
  return read(release, UNLISTED, unlistedSchema) ?? [];
}

export function withUnlisted(release: HelmRelease, objects: Readonly<Inventory['objects']>): HelmRelease {
  return annotated(release, { [UNLISTED]: objects.length > 0 ? JSON.stringify(objects) : undefined });
}

function read<T>({ metadata }: HelmRelease, annotation: string, schema: z.ZodType<T>): T | undefined {
  const text = metadata.annotations?.[annotation];
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    // Someone has edited it. Without it a repair starts afresh, which is always safe.
    return undefined;
  }
}
