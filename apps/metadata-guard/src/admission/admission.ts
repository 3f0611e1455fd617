import { withDeadline, type Clock, type Kind, type Log, type WebhookConfiguration } from '@belay/k8s';
import type { AdmissionRequest, Verdict } from './review';

/** How long the API server waits for a verdict. */
export const TIMEOUT_SECONDS = 10;
/** How long a review waits for one read. It may make two, and must still answer in time. */
const PATIENCE = 4_000;

export interface Resource {
  group: string;
  resource: string;
}

/** Which requests the API server is to send. The registrar adds where to, and how. */
export interface Webhook {
  name: string;
  operations: AdmissionRequest['operation'][];
  resources: Resource[];
  /** In CEL. All must hold. The API server evaluates them, so other requests never depend on the guard. */
  matchConditions: { name: string; expression: string }[];
  /** What becomes of those requests while the guard cannot be reached. */
  failurePolicy: 'Fail' | 'Ignore';
}

/** To an admission what a pass is to a reconciler. */
export interface Review {
  /** Carries the object and an id of this review. */
  log: Log;
  /** Aborts when the API server stops waiting. */
  signal: AbortSignal;
}

/** One path of the guard, and the webhook configuration that leads to it. */
export interface Admission {
  /** Mutating or validating. Each admission has one to itself. */
  configuration: Kind<WebhookConfiguration>;
  path: string;
  /** From live reads, so that a replica whose cache is behind cannot undo what another has registered. */
  webhooks(signal: AbortSignal): Promise<Webhook[]>;
  /** Told when `webhooks` may have a new answer. */
  onChange(listener: () => void): void;
  review(request: AdmissionRequest, review: Review): Promise<Verdict>;
  /** Finishes what reviews have left running. */
  drain?(deadline: AbortSignal): Promise<void>;
}

/** For a read that a review can do without. */
export function briefly<T>(
  clock: Clock,
  signal: AbortSignal | undefined,
  read: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const error = (): Error => new Error(`The API server did not answer within ${PATIENCE / 1000}s`);
  return withDeadline({ clock, after: PATIENCE, signal, error }, read);
}
