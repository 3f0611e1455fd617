import type { EngineFailure, Preview } from '@belay/engine';
import { isCrd, objectId } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { NO_SECRETS, type EarlierSecrets } from '../preview/earlier';
import { masked, PLACEHOLDER, withSecretData, type Mask } from '../preview/mask';
import { isSecret } from '../preview/probe';
import { compareFields } from './fields';
import type { ObjectChange, ReleaseDiff } from './report';
import { restartsPods } from './restarts';

export interface Hiding {
  maskOf: (ref: ObjectRef) => Mask | undefined;
  earlier: EarlierSecrets;
  showSecrets: boolean;
}

/** The preview as it may be shown. */
export function showable(
  { summary, objects, hooks, crdChanges }: Preview,
  refusals: readonly EngineFailure[],
  hiding: Hiding,
): Pick<ReleaseDiff, 'changes' | 'hooks' | 'refusals'> {
  const { maskOf, earlier, showSecrets } = hiding;
  const changes = summary.changes.flatMap(({ action, object: ref }): ObjectChange[] => {
    // The name of an object that is no longer rendered may have been made from an earlier secret.
    const isEarlier = (action === 'Delete' || action === 'Keep') && earlier.areIn(ref.name);
    const object = isEarlier ? { ...ref, name: PLACEHOLDER.secret } : showableRef(ref, hiding);
    const { rendered, live, next, isDenied } = objects.get(objectId(ref)) ?? {};
    const restarts = restartsPods(action, ref, live, next) && { restartsPods: true as const };
    if (!rendered) return [{ action, object, ...restarts }];
    const mask = maskOf(ref) ?? (isSecret(rendered) && !showSecrets ? withSecretData(rendered, undefined) : undefined);
    if (!live) return [{ action, object, body: showSecrets ? rendered : masked(rendered, mask) }];
    // The files of `crds/` are no templates, so no value has gone into a CRD of theirs.
    const isPlain = isCrd(ref) && crdChanges.some((each) => objectId(each.object) === objectId(ref));
    const fields = compareFields({ live, next, rendered, mask, earlier: isPlain ? NO_SECRETS : earlier, showSecrets });
    // With no dry run, the plan cannot tell that an object stays as it is.
    return isDenied && action === 'Change' && fields.length === 0 ? [] : [{ action, object, fields, ...restarts }];
  });
  return {
    changes,
    hooks: hooks.map(({ event, object }) => ({ event, object: showableRef(object, hiding) })),
    refusals: refusals.map((failure) => showableFailure(failure, hiding)),
  };
}

export function showableFailure(
  { cause: { summary: _, ...cause }, message }: EngineFailure,
  hiding: Hiding,
): EngineFailure {
  const { object } = cause;
  if (!object) return { cause, message };
  const shown = showableRef(object, hiding);
  const text = message
    .replaceAll(object.name, () => shown.name)
    .replaceAll(object.namespace ?? '', () => shown.namespace ?? '');
  return { cause: { ...cause, object: shown }, message: text };
}

/** A chart can make even a name from a secret. */
function showableRef(ref: ObjectRef, { maskOf, showSecrets }: Hiding): ObjectRef {
  if (showSecrets) return ref;
  const mask = maskOf(ref);
  const show = (field: 'name' | 'namespace', text: string): string => {
    const why = mask?.children?.get('metadata')?.children?.get(field)?.why;
    return why ? PLACEHOLDER[why] : text;
  };
  return {
    ...ref,
    name: show('name', ref.name),
    ...(ref.namespace && { namespace: show('namespace', ref.namespace) }),
  };
}
