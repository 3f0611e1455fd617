import type { Cause, CauseType, Permission } from '@belay/api';
import { causeOfError, cleanAnswer, describeObject, isNeverDeleted, isVolume } from '@belay/helm';
import { messageOf, type Key, type ObjectRef } from '@belay/k8s';
import { deleteArguments, sentence, shellWord } from '@belay/releases';
import { classifyRefusal } from './rules/refusal';

export interface EngineFailure {
  cause: Omit<Cause, 'type'> & { type: CauseType | 'ImmutableField' | 'ObjectExists' | 'MissingApi' | 'CrdConflict' };
  message: string;
  /** Every permission that is missing, where `cause` names the first. */
  permissions?: Permission[];
}

/** Carries a failure from the step that found it to the operation, which returns it as its result. */
export class StepFailed extends Error {
  constructor(readonly failure: EngineFailure) {
    super(failure.message);
  }
}

export function fail(type: EngineFailure['cause']['type'], object: ObjectRef | undefined, message: string): never {
  throw new StepFailed({ cause: { type, ...(object && { object }) }, message });
}

export async function failureOf(work: () => Promise<unknown>): Promise<EngineFailure | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (error instanceof StepFailed) return error.failure;
    throw error;
  }
}

/** Throws the API server's refusal of an object as a failure, and any other error as it is. */
export function rethrowAsFailure(error: unknown, release: Key, object: ObjectRef): never {
  throw new StepFailed(toFailure(error, release, object));
}

/** Throws an error that is no refusal. */
export function toFailure(error: unknown, release: Key, object: ObjectRef): EngineFailure {
  const refusal = classifyRefusal(error);
  if (!refusal) throw error;
  const subject = describeObject(object);
  if (refusal.type === 'immutable') {
    const remove = ['kubectl', ...deleteArguments(object)].map(shellWord).join(' ');
    const wayOut =
      isVolume(object) || isNeverDeleted(object)
        ? 'Undo that change, or give it a new name.'
        : `Add it to spec.recreate, or run: ${remove}`;
    const message = `${subject}: ${refusal.fields.join(' and ')} cannot be changed. ${wayOut}`;
    return { cause: { type: 'ImmutableField', object }, message };
  }
  if (refusal.type === 'no namespace') {
    const message = `${subject}: its namespace does not exist. Create it, or set spec.createNamespace to true.`;
    return { cause: { type: 'NamespaceMissing', object }, message };
  }
  const message = `${subject} was refused: ${sentence(cleanAnswer(messageOf(error), release, object))}`;
  return { cause: causeOfError(error, object), message };
}
