import { MutatingWebhookConfigurations, type WebhookConfiguration } from '@belay/k8s';
import { TIMEOUT_SECONDS, type AdmissionHandler, type Webhook } from '../admission/admission';
import type { Endpoint } from '../endpoint';

const INJECTOR = /^cert-manager\.io\/inject-ca-from(-secret)?$/;

export type WebhookEntries = NonNullable<WebhookConfiguration['webhooks']>;

/** Every default is spelled out, so that stored entries equal desired ones. With no `bundle`, the stored one stays. */
export function entriesFor(
  { configuration, path }: Pick<AdmissionHandler, 'configuration' | 'path'>,
  webhooks: Webhook[],
  endpoint: Endpoint,
  bundle: string | undefined,
  live: WebhookConfiguration | undefined,
): WebhookEntries {
  const isInjected = Object.keys(live?.metadata.annotations ?? {}).some((key) => INJECTOR.test(key));
  const theirs = live?.webhooks?.find(({ clientConfig }) => clientConfig.caBundle)?.clientConfig.caBundle;
  const caBundle = isInjected || bundle === undefined ? theirs : Buffer.from(bundle).toString('base64');
  const stored = (name: string): WebhookEntries[number] | undefined => live?.webhooks?.find((one) => one.name === name);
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
    // The guard sets no selector, so these are a platform's, which would only put them back, as AKS does.
    namespaceSelector: stored(name)?.namespaceSelector ?? {},
    objectSelector: stored(name)?.objectSelector ?? {},
    sideEffects: 'NoneOnDryRun',
    timeoutSeconds: TIMEOUT_SECONDS,
    admissionReviewVersions: ['v1'],
    ...(configuration === MutatingWebhookConfigurations && { reinvocationPolicy: 'Never' }),
  }));
}

/** The CA bundle of each webhook, as PEM. */
export function bundlesOf({ webhooks = [] }: WebhookConfiguration): string[] {
  return webhooks.map(({ clientConfig }) => Buffer.from(clientConfig.caBundle ?? '', 'base64').toString());
}
