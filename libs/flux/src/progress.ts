import { objectRefSchema, type Inventory } from '@belay/api';
import { parseJson, withAnnotations } from '@belay/k8s';
import * as z from 'zod';
import type { HelmRelease } from './helm-release';
import { PROGRESS_ANNOTATION, TO_PRUNE_ANNOTATION } from './names';

const progressSchema = z.object({
  /** An amendment goes from `amending` to `amended` or `refused`, and a deletion from `suspended` to `recorded`. */
  step: z.enum(['amending', 'amended', 'refused', 'suspended', 'recorded', 'restored']),
  /** How often Belay has restored `status.history` so that Flux uninstalls. The step is `restored` then. */
  restores: z.int().optional(),
  revision: z.int(),
  /** The resourceVersion of the revision's Secret when the repair was decided on. */
  version: z.string(),
  /** The cluster's id, which an orphan's record needs even if the cluster stops answering. */
  cluster: z.string().regex(/^(local|[0-9a-f-]{36})$/),
});

const objectsSchema = z.array(
  objectRefSchema.extend({ keep: z.boolean().optional(), dropped: z.boolean().optional() }),
);

/** What the next replica needs to finish a repair. Any editor of the object can forge it, so it authorises nothing. */
export type RepairProgress = z.infer<typeof progressSchema>;

export function repairProgressOf(release: HelmRelease): RepairProgress | undefined {
  return read(release, PROGRESS_ANNOTATION, progressSchema);
}

export function withRepairProgress(release: HelmRelease, progress: RepairProgress | undefined): HelmRelease {
  return withAnnotations(release, { [PROGRESS_ANNOTATION]: progress && JSON.stringify(progress) });
}

/** The objects that no stored revision lists any more, because the plunger deleted the one that did. */
export function objectsToPruneOf(release: HelmRelease): Inventory['objects'] {
  return read(release, TO_PRUNE_ANNOTATION, objectsSchema) ?? [];
}

export function withObjectsToPrune(release: HelmRelease, objects: Readonly<Inventory['objects']>): HelmRelease {
  return withAnnotations(release, { [TO_PRUNE_ANNOTATION]: objects.length > 0 ? JSON.stringify(objects) : undefined });
}

/** An annotation that someone has broken counts as absent. The repair then starts afresh, which is always safe. */
function read<T>({ metadata }: HelmRelease, annotation: string, schema: z.ZodType<T>): T | undefined {
  return schema.safeParse(parseJson(metadata.annotations?.[annotation] ?? '')).data;
}
