import type { Cause } from '@belay/api';
import type { Key, ObjectRef } from '@belay/k8s';
import { causeOfHelmError, type HelmRunInfo } from './cause';
import { cleanLine } from './clean';
import type { MessageSources } from './known-text';
import { causeOfDenial, parseMissingPermission, type MissingPermission } from './missing-permission';
import { sourcesOf, textsIn } from './sources';

export interface HelmError {
  /** One bounded line, the same for each attempt that fails for the same reason. */
  message: string;
  cause: Cause;
}

/** How a log line starts: Helm 3's, Helm 4's and client-go's. */
const LOG_LINE = /^(?:\w+\.go:\d+: |(?:time=\S+ )?level=[A-Z]+ |[IWEF]\d{4} \d\d:)/m;
const WATCHED_HOOK = /\[debug\] Watching for changes to (\w+ [\w.-]+) with timeout/g;
const NOT_READY = /^ready\.go:.*?\[debug\] ([A-Z]\w+) (?:is|does) not [a-zA-Z ]+: ([\w.-]+\/[\w.-]*\w)/gm;

const TOO_LARGE = /^create: failed to create: .*(?:Too long|[Rr]equest entity too large|request is too large)/;
const TOO_LARGE_MESSAGE =
  'the release is too large for the Secret in which Helm stores it (1 MiB for chart, values and manifest, ' +
  'compressed). Leave files out of the chart with .helmignore, or split it';

const UNWATCHED_ADVICE =
  "Unknown often means a missing permission to list and watch the object, or a workload's replicasets and pods";

/** Says why helm failed, or nothing if its stderr holds no error. Of its logs, only known lines are ever used. */
export function explainFailure(stderr: string, run: HelmRunInfo, sources?: MessageSources): HelmError | undefined {
  // A hook's log, with errors of its own, may come before Helm's error.
  const banner = /^Error: (?:INSTALLATION|UPGRADE) FAILED: /m.exec(stderr) ?? [...stderr.matchAll(/^Error: /gm)].at(-1);
  if (!banner) return undefined;
  const log = stderr.slice(0, banner.index);
  const [error = ''] = stderr.slice(banner.index + banner[0].length).split(LOG_LINE, 1);
  if (TOO_LARGE.test(error)) return { message: TOO_LARGE_MESSAGE, cause: { type: 'ReleaseTooLarge' } };

  const detailed = withDetailsFromLog(error.trim(), log);
  const denied = parseMissingPermission(detailed);
  // An RBAC error needs no redaction, because it holds only the names of a user, a resource and a namespace.
  if (denied) return { message: cleanLine(describeDenial(denied)), cause: causeOfDenial(denied) };
  const message = cleanLine(detailed, sources);
  return { message, cause: causeOfHelmError(detailed, message, run) };
}

/**
 * What may be shown of the API server's answer about a release's object. A webhook or a policy can quote its data.
 * The names of the fields that were `sent` are no secret.
 */
export function cleanAnswer(message: string, release: Key, ref: ObjectRef, sent?: unknown): string {
  return parseMissingPermission(message)
    ? message
    : cleanLine(message, sourcesOf({ release, files: new Map(), clear: [ref, textsIn(sent).keys] }));
}

function describeDenial({ user, verb, resource, group, namespace }: MissingPermission): string {
  const scope = namespace ? `in the namespace "${namespace}"` : 'at the cluster scope';
  return `User "${user}" cannot ${verb} resource "${resource}" in API group "${group}" ${scope}`;
}

/** Some of Helm's errors leave their cause to its log. */
function withDetailsFromLog(error: string, log: string): string {
  if (error.startsWith('failed to delete release')) {
    const cause = deletionCause(log);
    return cause ? `failed to delete release: ${cause}` : error;
  }
  // Helm 4 waits out its timeout for an object that it may not watch, and logs no refusal.
  if (error.includes('not ready. status: Unknown')) return `${error}\n${UNWATCHED_ADVICE}`;
  // Helm 3's error does not name what it waited for, which is the last hook or unready object in its log.
  if (error.endsWith('timed out waiting for the condition')) {
    const hook = [...log.matchAll(WATCHED_HOOK)].at(-1)?.[1];
    return hook ? error.replace(/the condition$/, `hook ${hook}`) : error;
  }
  if (/context deadline(?: exceeded)?$/.test(error)) {
    const [, kind, key] = [...log.matchAll(NOT_READY)].at(-1) ?? [];
    return kind && key ? `timed out waiting for ${kind} ${key} to be ready` : error;
  }
  return error;
}

function deletionCause(log: string): string | undefined {
  const helm4 = /msg="uninstall: Failed to delete release" error="\[(.*)\]"$/m.exec(log)?.[1];
  if (helm4) return helm4.replace(/\\(["\\n])/g, (_escape, character: string) => character.replace('n', '\n'));
  const helm3 = log.split('[debug] uninstall: Failed to delete release: [')[1];
  return helm3?.split(LOG_LINE, 1)[0]?.trim().replace(/\]$/, '');
}
