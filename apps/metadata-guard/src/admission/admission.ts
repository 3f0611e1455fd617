import { withDeadline, type Clock, type Kind, type Log, type WebhookConfiguration } from '@belay/k8s';
import type { AdmissionRequest, AdmissionResponse } from './review';

/** How long the API server waits for a response. */
export const TIMEOUT_SECONDS = 10;
/** How long a review waits for one read. It may make two, and must still answer in time. */
const READ_TIMEOUT = 4_000;

export interface Resource {
  group: string;
  resource: string;
}

/** Which requests the API server is to send. `entriesFor` adds where to, and how. */
export interface Webhook {
  name: string;
  operations: AdmissionRequest['operation'][];
  resources: Resource[];
  /** These CEL conditions must all hold. The API server evaluates them, so other requests never depend on the guard. */
  matchConditions: { name: string; expression: string }[];
  /** What becomes of those requests while the guard cannot be reached. */
  failurePolicy: 'Fail' | 'Ignore';
}

/** The context of one admission request. */
export interface Review {
  /** Carries the object and an id of this review. */
  log: Log;
  /** Aborts when the API server stops waiting. */
  signal: AbortSignal;
}

/** One path of the guard, and the webhook configuration that leads to it. */
export interface AdmissionHandler {
  /** The mutating or the validating kind. Each handler has a configuration to itself. */
  configuration: Kind<WebhookConfiguration>;
  path: string;
  /** Reads live, so that a replica whose cache is behind cannot undo what another has registered. */
  webhooks(signal: AbortSignal): Promise<Webhook[]>;
  /** The listener is called when `webhooks` may have a new answer. */
  onChange(listener: () => void): void;
  review(request: AdmissionRequest, review: Review): Promise<AdmissionResponse>;
  /** Finishes what reviews have left running. */
  drain?(deadline: AbortSignal): Promise<void>;
}

/** Limits the time of a read that a review can do without. */
export function briefly<T>(
  clock: Clock,
  signal: AbortSignal | undefined,
  read: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const error = (): Error => new Error(`The API server did not answer within ${READ_TIMEOUT / 1000}s`);
  return withDeadline({ clock, after: READ_TIMEOUT, signal, error }, read);
}
