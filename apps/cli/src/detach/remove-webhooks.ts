import { GUARD_CONFIGURATION } from '@belay/api';
import { MutatingWebhookConfigurations, ValidatingWebhookConfigurations } from '@belay/k8s';
import type { DetachStep } from './step';

/** The webhook configurations outlive the guard, and the API server would go on calling it. */
export const removeWebhooks: DetachStep = {
  doing: "Removing the guard's webhooks",
  async run({ client }) {
    const removed: string[] = [];
    for (const kind of [MutatingWebhookConfigurations, ValidatingWebhookConfigurations]) {
      const outcome = await client.delete(kind, { name: GUARD_CONFIGURATION });
      if (outcome === 'deleted') removed.push(`Removed ${kind.kind} ${GUARD_CONFIGURATION}.`);
    }
    return removed;
  },
};
