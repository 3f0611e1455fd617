import { cleanLine } from './clean';
import { parseMissingRight, type MissingRight } from './missing-right';
import type { Confidential } from './redact';

export interface Failure {
  /** One bounded line, the same for each attempt that fails for the same reason. */
  message: string;
  denied?: MissingRight;
}

/** How a log line starts: Helm 3's, Helm 4's and client-go's. */
const LOG_LINE = /^(?:\w+\.go:\d+: |(?:time=\S+ )?level=[A-Z]+ |[IWEF]\d{4} \d\d:)/m;
const BANNER = /^Error: (?:(?:INSTALLATION|UPGRADE) FAILED: )?/m;
const NOT_READY = /^ready\.go:.*?\[debug\] ([A-Z]\w+) (?:is|does) not [a-zA-Z ]+: ([\w.-]+\/[\w.-]*\w)/gm;

const TOO_LARGE = /create: failed to create: .*(?:Too long|[Rr]equest entity too large|request is too large)/;
const TOO_LARGE_MESSAGE =
  'the release is too large for the Secret in which Helm stores it (1 MiB for chart, values and manifest, ' +
  'compressed). Leave files out of the chart with .helmignore, or split it';

/** Says why helm failed, or nothing if its stderr holds no error. Of its logs, only known lines are ever used. */
export function explainFailure(stderr: string, confidential: Confidential): Failure | undefined {
  const banner = BANNER.exec(stderr);
  if (!banner) return undefined;
  const log = stderr.slice(0, banner.index);
  const [error = ''] = stderr.slice(banner.index + banner[0].length).split(LOG_LINE, 1);
  if (TOO_LARGE.test(error)) return { message: TOO_LARGE_MESSAGE };

  const cause = withCause(error.trim(), log);
  const denied = parseMissingRight(cause);
  // A refusal holds only names, and RBAC rules among the values would blot out its verb and its resource.
  if (denied) return { message: cleanLine(describeRefusal(denied), { ...confidential, values: undefined }), denied };
  return { message: cleanLine(cause, confidential) };
}

function describeRefusal({ user, verb, resource, group, namespace }: MissingRight): string {
  const scope = namespace ? `in the namespace "${namespace}"` : 'at the cluster scope';
  return `User "${user}" cannot ${verb} resource "${resource}" in API group "${group}" ${scope}`;
}

/** Two of Helm's errors leave their cause to the debug log. */
function withCause(error: string, log: string): string {
  if (error.startsWith('failed to delete release')) {
    const cause = deletionCause(log);
    return cause ? `failed to delete release: ${cause}` : error;
  }
  if (/^[^\n]*(?:context deadline(?: exceeded)?|timed out waiting for the condition)$/.test(error)) {
    // Helm 3 logs the first unready object on each poll, so the last line names what it gave up on.
    const [, kind, key] = [...log.matchAll(NOT_READY)].at(-1) ?? [];
    const wasWaiting = !/\b(?:pre|post)-(?:install|upgrade|rollback)\b/.test(error);
    if (kind && key && wasWaiting) return `timed out waiting for ${kind} ${key} to be ready`;
  }
  return error;
}

function deletionCause(log: string): string | undefined {
  const helm4 = /msg="uninstall: Failed to delete release" error="\[(.*)\]"$/m.exec(log)?.[1];
  if (helm4) return helm4.replace(/\\(["\\n])/g, (_escape, character: string) => character.replace('n', '\n'));
  const helm3 = log.split('[debug] uninstall: Failed to delete release: [')[1];
  return helm3?.split(LOG_LINE, 1)[0]?.trim().replace(/\]$/, '');
}
