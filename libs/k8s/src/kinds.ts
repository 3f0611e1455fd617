import * as z from 'zod';
import { objectMetaSchema, withMetadata, type AnyObject, type Kind, type KubeObject } from './object';

const strings = z.record(z.string(), z.string());

function builtIn<Shape extends z.ZodRawShape>(
  where: Omit<Kind, 'schema'>,
  shape: Shape,
): Kind<KubeObject & z.infer<z.ZodObject<Shape>>> {
  const schema = z.object({ ...shape, metadata: objectMetaSchema });
  return { ...where, schema: schema as z.ZodType<KubeObject & z.infer<z.ZodObject<Shape>>> };
}

type ObjectOf<K> = K extends Kind<infer T> ? T : never;

/** The values of `data` are base64. */
export const Secrets = builtIn(
  { apiVersion: 'v1', kind: 'Secret', plural: 'secrets', namespaced: true },
  { type: z.string().optional(), immutable: z.boolean().optional(), data: strings.optional() },
);
export type Secret = ObjectOf<typeof Secrets>;

/** The values of `binaryData` are base64. */
export const ConfigMaps = builtIn(
  { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps', namespaced: true },
  { immutable: z.boolean().optional(), data: strings.optional(), binaryData: strings.optional() },
);
export type ConfigMap = ObjectOf<typeof ConfigMaps>;

export const Namespaces = builtIn(
  { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', namespaced: false },
  { status: z.object({ phase: z.string().optional() }).optional() },
);
export type Namespace = ObjectOf<typeof Namespaces>;

export const ServiceAccounts: Kind = builtIn(
  { apiVersion: 'v1', kind: 'ServiceAccount', plural: 'serviceaccounts', namespaced: true },
  {},
);
export type ServiceAccount = KubeObject;

export const PersistentVolumeClaims: Kind = builtIn(
  { apiVersion: 'v1', kind: 'PersistentVolumeClaim', plural: 'persistentvolumeclaims', namespaced: true },
  {},
);

export const ClusterRoles: Kind = builtIn(
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', plural: 'clusterroles', namespaced: false },
  {},
);

/** Write its times with `microTime`. */
export const Leases = builtIn(
  { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases', namespaced: true },
  {
    spec: z
      .object({
        holderIdentity: z.string().optional(),
        leaseDurationSeconds: z.number().optional(),
        acquireTime: z.string().optional(),
        renewTime: z.string().optional(),
        leaseTransitions: z.number().optional(),
      })
      .default({}),
  },
);
export type Lease = ObjectOf<typeof Leases>;

/** A time as a Lease takes it: the server refuses any but six fraction digits. */
export function microTime(ms: number): string {
  return new Date(ms).toISOString().replace('Z', '000Z');
}

export const CustomResourceDefinitions = builtIn(
  {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    plural: 'customresourcedefinitions',
    namespaced: false,
  },
  {
    spec: z.looseObject({
      group: z.string(),
      scope: z.string(),
      names: z.looseObject({ kind: z.string(), plural: z.string() }),
      versions: z.array(z.looseObject({ name: z.string(), served: z.boolean(), storage: z.boolean() })),
    }),
    status: z
      .object({
        conditions: z
          .array(z.looseObject({ type: z.string(), status: z.string(), message: z.string().optional() }))
          .nullish(),
      })
      .optional(),
  },
);
export type CustomResourceDefinition = ObjectOf<typeof CustomResourceDefinitions>;

function webhookConfigurations(kind: string): Kind<WebhookConfiguration> {
  const plural = `${kind.toLowerCase()}s`;
  return builtIn({ apiVersion: 'admissionregistration.k8s.io/v1', kind, plural, namespaced: false }, webhooksShape);
}

const webhooksShape = {
  webhooks: z
    .array(z.looseObject({ name: z.string(), clientConfig: z.looseObject({ caBundle: z.string().optional() }) }))
    .optional(),
};

/** `caBundle` is base64. */
export type WebhookConfiguration = KubeObject & z.infer<z.ZodObject<typeof webhooksShape>>;
export const MutatingWebhookConfigurations = webhookConfigurations('MutatingWebhookConfiguration');
export const ValidatingWebhookConfigurations = webhookConfigurations('ValidatingWebhookConfiguration');

const text = z.string().optional();

export const Events = builtIn(
  { apiVersion: 'v1', kind: 'Event', plural: 'events', namespaced: true },
  {
    involvedObject: z.object({ apiVersion: text, kind: text, namespace: text, name: text, uid: text }),
    type: text,
    reason: text,
    message: text,
    count: z.number().optional(),
    firstTimestamp: z.string().nullish(),
    lastTimestamp: z.string().nullish(),
    eventTime: z.string().nullish(),
    source: z.object({ component: text, host: text }).optional(),
    reportingComponent: text,
    reportingInstance: text,
  },
);
export type KubeEvent = ObjectOf<typeof Events>;

/** Keeps every field, `managedFields` included. */
export const anyObjectSchema: z.ZodType<AnyObject> = z.looseObject({ metadata: objectMetaSchema.loose() });

// kubectl copies the whole object into this annotation, a Secret's data too.
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const metadataSchema = z.object({ metadata: objectMetaSchema }).transform((object) => {
  const { [LAST_APPLIED]: copy, ...annotations } = object.metadata.annotations ?? {};
  return copy === undefined ? object : withMetadata(object, { annotations });
});

/** The same kind, for which the server sends only metadata. */
export function metadataOnly(kind: Kind): Kind {
  return { ...kind, schema: metadataSchema, partial: true };
}
