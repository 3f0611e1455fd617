import { formatKey } from '@belay/k8s';
import type { Message, ReceiverRequest } from '../message';

const PREFIX = 'dev.belay.';

/** CloudEvents 1.0 in the structured mode of its HTTP binding. `data` has the fields that it has in the stream, and more. */
export function cloudEvents(messages: readonly Message[], url: URL): ReceiverRequest[] {
  return messages.map(
    ({ id, type, time, end, object, release, revision, reason, cause, text, nextStep, cluster, target }) => ({
      url,
      contentType: 'application/cloudevents+json; charset=utf-8',
      body: {
        specversion: '1.0',
        // A receiver drops repeats by these two, so neither depends on the replica that sends.
        id: end ? `${id}-end` : id,
        source: cluster ? `/belay/clusters/${encodeURIComponent(cluster)}` : '/belay',
        type: PREFIX + typeOf({ type, end }),
        subject: `${object.kind}/${formatKey(object)}`,
        time: end?.time ?? time,
        datacontenttype: 'application/json',
        data: {
          object,
          reason,
          message: text,
          release,
          revision,
          cluster,
          targetCluster: target,
          cause,
          nextStep,
          ends: end && { id, type: PREFIX + type },
        },
      },
    }),
  );
}

function typeOf({ type, end }: Pick<Message, 'type' | 'end'>): string {
  if (!end) return type;
  if (!end.isRecovery) return 'problem.closed';
  return type === 'rollout.halted' ? 'rollout.recovered' : 'release.recovered';
}
