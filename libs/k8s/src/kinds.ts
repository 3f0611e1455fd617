import * as z from 'zod';
import { objectMetaSchema, withAnnotations, withMetadata, type AnyObject, type Kind, type KubeObject } from './object';

type KindScope = 'Namespaced' | 'Cluster';

const strings = z.record(z.string(), z.string());

/** Keeps every field, `managedFields` included. */
export const anyObjectSchema: z.ZodType<AnyObject> = z.looseObject({ metadata: objectMetaSchema.loose() });

/** A kind whose plural is its name with an `s`, and whose objects keep every field. */
export function anyKind(apiVersion: string, kind: string, scope: KindScope = 'Namespaced'): Kind<AnyObject> {
  const plural = `${kind.toLowerCase()}s`;
  return { apiVersion, kind, plural, namespaced: scope === 'Namespaced', schema: anyObjectSchema };
}

function builtIn<Shape extends z.ZodRawShape>(
  apiVersion: string,
  kind: string,
  scope: KindScope,
  shape: Shape,
): Kind<KubeObject & z.infer<z.ZodObject<Shape>>> {
  const schema = z.object({ ...shape, metadata: objectMetaSchema });
  return { ...anyKind(apiVersion, kind, scope), schema: schema as z.ZodType<KubeObject & z.infer<z.ZodObject<Shape>>> };
}

type ObjectOf<K> = K extends Kind<infer T> ? T : never;

/** The values of `data` are base64. */
export const Secrets = builtIn('v1', 'Secret', 'Namespaced', {
  type: z.string().optional(),
  immutable: z.boolean().optional(),
  data: strings.optional(),
});
export type Secret = ObjectOf<typeof Secrets>;

/** The values of `binaryData` are base64. */
export const ConfigMaps = builtIn('v1', 'ConfigMap', 'Namespaced', {
  immutable: z.boolean().optional(),
  data: strings.optional(),
  binaryData: strings.optional(),
});
export type ConfigMap = ObjectOf<typeof ConfigMaps>;

export const Namespaces: Kind = builtIn('v1', 'Namespace', 'Cluster', {});

export const ServiceAccounts: Kind = builtIn('v1', 'ServiceAccount', 'Namespaced', {});

export const PersistentVolumeClaims: Kind = builtIn('v1', 'PersistentVolumeClaim', 'Namespaced', {});

export const ClusterRoles: Kind = builtIn('rbac.authorization.k8s.io/v1', 'ClusterRole', 'Cluster', {});

export const ControllerRevisions = builtIn('apps/v1', 'ControllerRevision', 'Namespaced', {
  revision: z.number(),
  data: z.unknown(),
});

/** Write its times with `microTime`. */
export const Leases = builtIn('coordination.k8s.io/v1', 'Lease', 'Namespaced', {
  spec: z
    .object({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.number().optional(),
      acquireTime: z.string().optional(),
      renewTime: z.string().optional(),
    })
    .default({}),
});
export type Lease = ObjectOf<typeof Leases>;

/** A time as a Lease takes it: the server refuses any but six fraction digits. */
export function microTime(ms: number): string {
  return new Date(ms).toISOString().replace('Z', '000Z');
}

export const CustomResourceDefinitions = builtIn('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'Cluster', {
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
});
export type CustomResourceDefinition = ObjectOf<typeof CustomResourceDefinitions>;

function webhookConfigurations(kind: string): Kind<WebhookConfiguration> {
  return builtIn('admissionregistration.k8s.io/v1', kind, 'Cluster', webhooksShape);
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

export const Events = builtIn('v1', 'Event', 'Namespaced', {
  involvedObject: z.object({ apiVersion: text, kind: text, namespace: text, name: text, uid: text }),
  type: text,
  reason: text,
  message: text,
  count: z.number().optional(),
  firstTimestamp: z.string().nullish(),
  lastTimestamp: z.string().nullish(),
  source: z.object({ component: text, host: text }).optional(),
  reportingComponent: text,
  reportingInstance: text,
});
export type KubeEvent = ObjectOf<typeof Events>;

// kubectl copies the whole object into this annotation, a Secret's data too.
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** A cache's `trim`: kubectl's copy would double the cache. A patch leaves annotations that it has not seen alone. */
export function withoutLastApplied<T extends KubeObject>(object: T): T {
  return withAnnotations(object, { [LAST_APPLIED]: undefined });
}

/** A cache's `trim`, where it matters only that an object has changed. */
export function onlyVersion({ metadata }: KubeObject): KubeObject {
  const { namespace, name, uid, resourceVersion, creationTimestamp } = metadata;
  return { metadata: { namespace, name, uid, resourceVersion, creationTimestamp } };
}

const metadataSchema = z.object({ metadata: objectMetaSchema }).transform((object) => {
  const { [LAST_APPLIED]: copy, ...annotations } = object.metadata.annotations ?? {};
  return copy === undefined ? object : withMetadata(object, { annotations });
});

/** The same kind, for which the server sends only metadata. */
export function metadataOnly(kind: Kind): Kind {
  return { ...kind, schema: metadataSchema, partial: true };
}
