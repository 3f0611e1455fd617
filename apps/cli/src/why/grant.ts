import type { Release } from '@belay/api';
import { explainDenial } from '@belay/releases';

const DENIAL =
  /(?:ServiceAccount ([^\s/]+)\/(\S+)|User (\S+)) may not (\S+) (\S+) in (?:namespace (\S+)|the cluster)\. /;
const LEAD_IN = ' To grant that, run: ';

/**
 * Takes the commands that grant a missing right out of a message. A chart can write such a message too, so nothing is
 * copied from it: the commands are spelled afresh from the right that it names, and count only if it has the same.
 */
export function splitGrant(message: string, release: Release): { rest: string; commands: string[] } {
  const [, home, account, user, verb, resource, namespace] = DENIAL.exec(message) ?? [];
  if (!verb || !resource) return { rest: message, commands: [] };
  const subject = user ?? `system:serviceaccount:${home}:${account}`;
  // A message about a repair or a remote cluster comes without the edit of the Release.
  const commands = [release, undefined]
    .map((edited) => explainDenial(subject, { verb, group: '', resource, namespace }, edited).split(LEAD_IN)[1])
    .find((each) => each !== undefined && message.includes(LEAD_IN + each));
  return commands
    ? { rest: message.replace(LEAD_IN + commands, ''), commands: commands.split(' && ') }
    : { rest: message, commands: [] };
}
