import type { App } from '@belay/controller';
import type { AdmissionHandler } from '../admission/admission';
import type { Keyring } from '../certificates/keyring';
import type { Endpoint } from '../endpoint';

export interface RegistrationContext {
  app: App;
  endpoint: Endpoint;
  handlers: AdmissionHandler[];
  keyring: Keyring;
  /** This replica's value of the annotation `belay.dev/registered-by`. */
  self: string;
  /** When each handler's configuration was last written, on the monotonic clock. */
  lastWrites: Map<AdmissionHandler, number>;
  certificateError?: string;
  /** The registered bundles have trusted this replica's certificate at least once. */
  wasReachable: boolean;
}
