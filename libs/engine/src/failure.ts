import type { Cause, CauseType } from '@belay/api';
import { causeOfError, cleanAnswer, describeObject } from '@belay/helm';
import { ApiError, messageOf, type Key, type ObjectRef } from '@belay/k8s';
import { deleteArguments, describeRelease, sentence, shellWord } from '@belay/releases';
import { releaseOf, typeOf, type ChartObject, type LiveObject } from './rules/object';
import { permissionToGrant } from './rules/permissions';
import { classifyRefusal, immutableFields, isWebhookDown } from './rules/refusal';

export interface EngineFailure {
  cause: Cause;
  message: string;
}

/** Carries a failure from the step that found it to the operation, which returns it as its result. */
export class StepFailed extends Error {
  constructor(readonly failure: EngineFailure) {
    super(failure.message);
  }
}

export function fail(type: CauseType, object: ObjectRef | undefined, message: string): never {
  throw new StepFailed({ cause: { type, ...(object && { object }) }, message });
}

export async function failureOf(work: () => unknown): Promise<EngineFailure | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (error instanceof StepFailed) return error.failure;
    throw error;
  }
}

/** What `work` gives, or its failure, as the result of an operation. */
export async function orFailure<T extends object>(
  work: () => Promise<T>,
): Promise<({ ok: true } & T) | ({ ok: false } & EngineFailure)> {
  try {
    return { ok: true, ...(await work()) };
  } catch (error) {
    if (error instanceof StepFailed) return { ok: false, ...error.failure };
    throw error;
  }
}

/** A preview hears of a failure of `work`, and goes on without its result. For anything else it is thrown. */
export async function unlessPreviewed<T>(
  { observer }: { observer?: { refused(failure: EngineFailure): void } },
  work: () => Promise<T> | T,
): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!observer || !(error instanceof StepFailed)) throw error;
    observer.refused(error.failure);
    return undefined;
  }
}

/** An apply that was refused. */
export interface RefusedChange {
  body: ChartObject['body'];
  live?: LiveObject;
  /** Whether deleting the object would delete data. */
  holdsData?: boolean;
  /** The values that are no secret. */
  clear?: ReadonlySet<string>;
}

/** Throws the API server's refusal of an object as a failure, and any other error as an error. */
export function rethrowAsFailure(error: unknown, release: Key, object: ObjectRef, change?: RefusedChange): never {
  throw new StepFailed(toFailure(error, release, object, change));
}

/** Throws an error that is no refusal. */
export function toFailure(error: unknown, release: Key, object: ObjectRef, change?: RefusedChange): EngineFailure {
  const subject = describeObject(object);
  const answer = (): string => sentence(cleanAnswer(messageOf(error), release, object, change?.body, change?.clear));
  const refusal = classifyRefusal(error);
  switch (refusal?.type) {
    case undefined:
      throw isWebhookDown(error) ? new ApiError(error.status, error.reason, `${subject}: ${answer()}`) : error;
    case 'immutable': {
      const fields = immutableFields(refusal.causes, change?.body, change?.live).join(' and ');
      const wayOut = change?.holdsData
        ? 'Deleting it would delete data, so undo that change, or give it a new name.'
        : `Add it to spec.recreate, or run: ${deleteCommand(object)}`;
      return {
        cause: { type: 'ImmutableField', object },
        message: `${subject}: ${fields} cannot be changed. ${wayOut}`,
      };
    }
    case 'no namespace':
      return {
        cause: { type: 'NamespaceMissing', object },
        message: `${subject}: its namespace does not exist. Create it${
          object.namespace === release.namespace ? ', or set spec.createNamespace to true' : ''
        }.`,
      };
    case 'escalation': {
      const permission = permissionToGrant({ ref: object, body: change?.body ?? { metadata: {} } });
      return {
        cause: { type: 'PermissionMissing', object, permission },
        message: `${subject} grants more than its writer may do, who lacks the permission to ${permission.verb} it.`,
      };
    }
    case 'permission':
      return { cause: causeOfError(error, object), message: `${subject} was refused: ${answer()}` };
    case 'mistyped':
    case 'invalid':
    case 'admission': {
      const ask = refusal.type === 'admission' ? ", or ask the cluster's administrator" : '';
      const wayOut = change ? ` Correct the chart or its values${ask}.` : '';
      return { cause: { type: 'ObjectRefused', object }, message: `${subject} was refused: ${answer()}${wayOut}` };
    }
  }
}

function deleteCommand(object: ObjectRef): string {
  const keepPods = typeOf(object) === 'apps/StatefulSet' ? ['--cascade=orphan'] : [];
  return ['kubectl', ...deleteArguments(object), ...keepPods].map(shellWord).join(' ');
}

export function refuseExisting(ref: ObjectRef, live: LiveObject, isListedElsewhere = false): never {
  const owner = releaseOf(live);
  const maker = live.metadata.managedFields.find(
    ({ manager, subresource }) => !subresource && /^[\w./-]{1,64}$/.test(manager),
  );
  const whose = owner
    ? `belongs to ${describeRelease(owner)}`
    : `exists already${maker ? `, and is managed by ${maker.manager}` : ''}`;
  const wayOut = isListedElsewhere
    ? 'Remove it from one of the two charts, or give it another name.'
    : 'Set spec.takeOver to true, or give it another name.';
  return fail('ObjectExists', ref, `${describeObject(ref)} ${whose}. ${wayOut}`);
}
