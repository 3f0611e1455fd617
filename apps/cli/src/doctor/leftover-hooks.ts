import { describeHook, hookDeletion, readHookState, unchangedSince } from '@belay/helm';
import type { Client } from '@belay/k8s';
import { toTimestamp } from '@belay/releases';
import type { CommandLines } from '../command-lines';
import { step, type Stuck } from './finding';
import type { ReleaseTarget } from './storage';

/** Helm fails on the Job that a failed hook has left, unless its delete policy has `before-hook-creation`. */
export async function findLeftoverHooks(
  client: Client,
  { release, history, blockingHooks }: ReleaseTarget,
  run: CommandLines,
): Promise<Stuck[]> {
  const states = await Promise.all(blockingHooks.map((hook) => readHookState(client, hook, 0, {})));
  const left = blockingHooks.filter((_, at) => states[at]?.state === 'ended' || states[at]?.state === 'cannot start');
  const newest = history.at(-1);
  if (!newest || left.length === 0) return [];
  const problems = left.map((hook) => ({
    type: 'leftover hook' as const,
    revision: newest.number,
    cause: `The ${describeHook(hook)} of the failed revision ${newest.number} is still there. Its delete policy lacks before-hook-creation, so Helm cannot run it again.`,
    repair: `Delete the ${hook.kind}.`,
  }));
  const because = 'Its log may be the only record of why it failed, so --fix does not delete it.';
  const next = [step('Read its log, and then delete it:', ...left.map((hook) => run.kubectl(...hookDeletion(hook))))];
  const since = toTimestamp(unchangedSince(newest));
  return [{ type: 'stuck', ...release, state: 'left', because, unchangedSince: since, problems, next }];
}
