import type { Cause } from '@belay/api';
import type { Key, ObjectRef } from '@belay/k8s';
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
/** Errors of the cluster or of this machine, which say nothing about the chart. */
const NOT_THE_CHART = /^(?:[Kk]ubernetes cluster unreachable|could not get (?:server version|apiVersions))/;

/** Says why helm failed, or nothing if its stderr holds no error. Its logs are never used. */
export function explainFailure(stderr: string, sources?: MessageSources): HelmError | undefined {
  const banner = /^Error: (?:(?:INSTALLATION|UPGRADE) FAILED: )?/m.exec(stderr);
  if (!banner) return undefined;
  const error = (stderr.slice(banner.index + banner[0].length).split(LOG_LINE, 1)[0] ?? '').trim();
  const denied = parseMissingPermission(error);
  // An RBAC error needs no redaction, because it holds only the names of a user, a resource and a namespace.
  if (denied) return { message: cleanLine(describeDenial(denied)), cause: causeOfDenial(denied) };
  return {
    message: cleanLine(error, sources),
    cause: { type: NOT_THE_CHART.test(error) ? 'HelmFailed' : 'RenderFailed' },
  };
}

/**
 * What may be shown of the API server's answer about a release's object. A webhook or a policy can quote its data.
 * The names of the fields that were `sent` are no secret, and nor are the `clear` values.
 */
export function cleanAnswer(
  message: string,
  release: Key,
  ref: ObjectRef,
  sent?: unknown,
  clear: Iterable<string> = [],
): string {
  return parseMissingPermission(message)
    ? message
    : cleanLine(message, sourcesOf({ release, files: new Map(), clear: [ref, textsIn(sent).keys, [...clear]] }));
}

function describeDenial({ user, verb, resource, group, namespace }: MissingPermission): string {
  const scope = namespace ? `in the namespace "${namespace}"` : 'at the cluster scope';
  return `User "${user}" cannot ${verb} resource "${resource}" in API group "${group}" ${scope}`;
}
