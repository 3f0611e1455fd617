import { MutatingWebhookConfigurations, type WebhookConfiguration } from '@belay/k8s';
import { TIMEOUT_SECONDS, type Admission, type Webhook } from '../admission/admission';
import type { Endpoint } from '../endpoint';

/** Which replica last wrote a configuration, as `<its start> <its name>`. Later starts sort later. */
export const REGISTRAR_ANNOTATION = 'belay.dev/registered-by';

const INJECTOR = /^cert-manager\.io\/inject-ca-from(-secret)?$/;

export type Entries = NonNullable<WebhookConfiguration['webhooks']>;

export interface Terms {
  endpoint: Endpoint;
  /** As PEM. Undefined leaves it to someone else. */
  bundle: string | undefined;
}

/** With every default spelled out, so that what is stored equals what is wanted. */
export function entriesFor(
  { configuration, path }: Pick<Admission, 'configuration' | 'path'>,
  webhooks: Webhook[],
  { endpoint, bundle }: Terms,
  live: WebhookConfiguration | undefined,
): Entries {
  const isInjected = Object.keys(live?.metadata.annotations ?? {}).some((key) => INJECTOR.test(key));
  const theirs = live?.webhooks?.find(({ clientConfig }) => clientConfig.caBundle)?.clientConfig.caBundle;
  const caBundle = isInjected || bundle === undefined ? theirs : Buffer.from(bundle).toString('base64');
  return webhooks.map(({ name, operations, resources, matchConditions, failurePolicy }) => ({
    name,
    clientConfig: { ...endpoint.clientConfig(path), ...(caBundle && { caBundle }) },
    rules: resources.map(({ group, resource }) => ({
      operations,
      apiGroups: [group],
      apiVersions: ['*'],
      resources: [resource],
      scope: '*',
    })),
    ...(matchConditions.length > 0 && { matchConditions }),
    failurePolicy,
    matchPolicy: 'Equivalent',
    namespaceSelector: {},
    objectSelector: {},
    sideEffects: 'NoneOnDryRun',
    timeoutSeconds: TIMEOUT_SECONDS,
    admissionReviewVersions: ['v1'],
    ...(configuration === MutatingWebhookConfigurations && { reinvocationPolicy: 'Never' }),
  }));
}

/** As PEM, one for each webhook. */
export function bundlesOf({ webhooks = [] }: WebhookConfiguration): string[] {
  return webhooks.map(({ clientConfig }) => Buffer.from(clientConfig.caBundle ?? '', 'base64').toString());
}

/** The replica that wrote the configuration, if it started after the one with this stamp. */
export function laterRegistrar(live: WebhookConfiguration, stamp: string): string | undefined {
  const theirs = live.metadata.annotations?.[REGISTRAR_ANNOTATION] ?? '';
  return theirs > stamp ? /^\d{4}-\S+Z (\S+)$/.exec(theirs)?.[1] : undefined;
}
