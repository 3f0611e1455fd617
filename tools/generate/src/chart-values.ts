import { DURATION } from '@belay/api';
import * as z from 'zod';

// The shape of deploy/chart/values.yaml. What depends on two values is checked in templates/refusals.yaml, which can
// give the reason. Kubernetes' own structures are left to the API server.

const LABEL = '[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?';

const text = (pattern: string): z.ZodString => z.string().regex(new RegExp(`^(${pattern})$`));
const nameOrEmpty = text('([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)?');
const duration = z.string().regex(DURATION);
const size = text('[0-9]+(\\.[0-9]+)?([KMGT]i|[kMGT])');
const strings = z.record(z.string(), z.string());
const structure = z.record(z.string(), z.unknown());
const structures = z.array(structure);
const named = z.array(z.looseObject({ name: z.string().min(1) }));
const words = z.array(z.string());
const quantities = z.record(z.string(), z.union([z.string(), z.number()]));
const id = z.int().min(1).nullish();

const image = z.strictObject({
  repository: z.string(),
  tag: text('([\\w][\\w.-]{0,127})?'),
  digest: text('(sha256:[a-f0-9]{64})?'),
  pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
});

const settings = z.strictObject({
  trustedNamespaces: z.array(text(`\\*|${LABEL}`)),
  clusterName: text('([A-Za-z0-9][\\w .:/@-]{0,127})?'),
  concurrency: z.int().min(1).max(256),
  renderMemory: text(String.raw`\d+(\.\d+)?[MGT]i?`),
  renderTimeout: duration,
  lease: duration,
  recheck: duration,
  retryMax: duration,
  stuckAfter: duration,
  shutdownGrace: duration,
  // Helm reads `off` as false.
  flux: z.literal(['off', false, 'observe', 'enforce']),
  fluxAccount: text(`((${LABEL}/)?[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)?`),
  plungerStrategy: z.enum(['amend', 'delete']),
  logLevel: z.enum(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent']),
});

const pod = z.strictObject({
  resources: z.strictObject({ requests: quantities, limits: quantities }).partial().optional(),
  nodeSelector: strings,
  tolerations: structures,
  affinity: structure,
  priorityClassName: nameOrEmpty,
  podLabels: strings,
  podAnnotations: strings,
});

const app = pod.extend({
  replicas: z.int().min(0),
  autoscaled: z.boolean(),
  scratchSize: size,
  topologySpreadConstraints: structures,
  serviceAccountAnnotations: strings,
  env: named,
  volumes: named,
  volumeMounts: named,
  extraRules: z.array(
    z.strictObject({ apiGroups: words, resources: words, resourceNames: words.optional(), verbs: words.min(1) }),
  ),
  egress: structures,
});

const appOverrides = app
  .extend({
    enabled: z.boolean().nullable(),
    // The other settings must be the same for every app.
    settings: settings.pick({ concurrency: true, renderMemory: true, logLevel: true }).partial(),
  })
  .partial();

const nats = z.strictObject({
  mode: z.enum(['bundled', 'external', 'none']),
  bundled: pod.extend({
    image,
    existingSecret: nameOrEmpty,
    persistence: z.strictObject({ enabled: z.boolean(), size, storageClassName: nameOrEmpty }),
  }),
  external: z.strictObject({
    url: z.string(),
    auth: z.strictObject({ method: z.enum(['none', 'password', 'token', 'creds']), secretName: nameOrEmpty }),
    tls: z.strictObject({ caSecretName: nameOrEmpty, clientSecretName: nameOrEmpty }),
  }),
});

const optional = z.strictObject({ enabled: z.boolean(), labels: strings });

const monitoring = z.strictObject({
  podMonitor: optional.extend({ interval: text('([0-9]+[smh])+') }),
  rules: optional.extend({ runbookUrl: text('[^#\\s]+'), alertLabels: strings, disabled: words }),
  dashboard: optional,
});

const values = z.strictObject({
  image: image.extend({ pullSecrets: z.array(nameOrEmpty.min(1)) }),
  // The templates know which apps there are.
  apps: z.record(z.string(), appOverrides),
  appDefaults: app,
  settings,
  helmAccount: z.strictObject({ create: z.boolean(), clusterRole: z.string().min(1) }),
  tenantRoles: z.strictObject({ aggregate: z.boolean() }),
  crds: z.strictObject({ install: z.boolean() }),
  webhook: z.strictObject({
    failurePolicy: z.enum(['Auto', 'Ignore', 'Fail']),
    // The guard may not bind a lower port.
    port: z.int().min(1024).max(65_535),
    certLifetime: duration,
    existingSecret: nameOrEmpty,
    certManager: z.strictObject({
      enabled: z.boolean(),
      issuerRef: z.strictObject({ name: z.string(), kind: z.string(), group: z.string() }).partial(),
    }),
  }),
  nats,
  networkPolicy: z.strictObject({
    enabled: z.boolean(),
    metricsFrom: structures,
    webhookFrom: structures,
    natsFrom: structures,
    fluxNamespace: text(`(${LABEL})?`),
  }),
  monitoring,
  singleProcess: z.boolean().optional(),
  disruptionBudgets: z.strictObject({ enabled: z.boolean() }),
  podSecurityContext: z.strictObject({ runAsUser: id, runAsGroup: id, fsGroup: id }).optional(),
  commonLabels: strings,
  // Helm adds `global` when this chart is a dependency of another.
  global: structure.optional(),
});

/** The text of values.schema.json, in the newest draft that Helm 3.17 reads. */
export function chartValuesSchema(): string {
  return `${JSON.stringify(z.toJSONSchema(values, { target: 'draft-7' }), undefined, 2)}\n`;
}
