import { WARNING_EVENTS } from '@belay/api';
import { formatKey } from '@belay/k8s';
import type { Message, ReceiverRequest } from '../message';

const PATH = '/api/v2/alerts';
/** An alert that is not sent again ends after this long, as when its Notification is deleted. It outlasts a restart of Belay. */
const LIFETIME = 10 * 60_000;
/** This keeps a request below the megabyte that proxies commonly take. */
const ALERTS_PER_REQUEST = 100;

/** Alertmanager's API v2. The address is that of the API or of Alertmanager itself. */
export function alertmanager(messages: readonly Message[], address: URL, now: number): ReceiverRequest[] {
  const url = new URL(address);
  url.pathname = url.pathname.replace(/(\/api\/v2(\/alerts)?)?\/*$/, PATH);
  const alerts = messages.map((message) => toAlert(message, now));
  return Array.from({ length: Math.ceil(alerts.length / ALERTS_PER_REQUEST) }, (_, index) => ({
    url,
    body: alerts.slice(index * ALERTS_PER_REQUEST, (index + 1) * ALERTS_PER_REQUEST),
  }));
}

function toAlert(message: Message, now: number): unknown {
  const { type, time, end, object, release, revision, cluster, target, title, reason, cause, text, nextStep } = message;
  return {
    // The labels are an alert's identity, so they hold nothing that can change before it is resolved.
    labels: {
      alertname: `belay.${type}`.replace(/(?:^|\.)(\w)/g, (_, letter: string) => letter.toUpperCase()),
      severity: WARNING_EVENTS.includes(type) ? 'warning' : 'info',
      cluster,
      ...object,
      // Two events of one type are two alerts.
      ...(message.phase === 'event' && { reason }),
    },
    annotations: {
      summary: title,
      description: text,
      reason,
      cause,
      helm_release: release && formatKey(release),
      revision: revision?.toString(),
      target_cluster: target,
      next_step: nextStep,
    },
    startsAt: time,
    endsAt: end?.time ?? new Date(now + LIFETIME).toISOString(),
  };
}
