import type { Key } from '@belay/k8s';
import type { MessageSources } from '../messages/known-text';
import { canHoldSecrets, sourcesOf } from '../messages/sources';
import { flatten } from './chart-crds';
import type { HelmCommand } from './commands';

/** The sources against which a run's error is redacted, or undefined if no secret can have gone into the run. */
export async function sourcesFor(release: Key, command: HelmCommand): Promise<MessageSources | undefined> {
  const { values, secrets = [] } = command;
  // Helm cannot render a chart that cannot be unpacked.
  const unpacked = await flatten(command.chart, () => true).catch(() => []);
  const files = new Map(unpacked.map(({ path, content }) => [path, content]));
  const inputs = { release, files, values, secrets, clear: 'postRenderers' in command && command.postRenderers };
  return canHoldSecrets(inputs) ? sourcesOf(inputs) : undefined;
}
