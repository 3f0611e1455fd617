import { parseDuration } from '@belay/api';
import { checkNatsCredentials, natsUrlError, readNatsCredentials, type NatsCredentials } from '@belay/events';
import * as z from 'zod';

/** Its message has one line for each wrong setting. */
export class InvalidSettings extends Error {}

const NAMESPACE = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const OBJECT_NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

/** A setting that `parse` turns into a value, or into undefined to refuse it. */
function setting<T>(expected: string, parse: (text: string) => T | undefined): z.ZodType<T, string> {
  return z
    .string()
    .transform((text, context) => {
      const value = parse(text);
      if (value !== undefined) return value;
      // The error quotes the value only if it cannot be a URL or a credential.
      const found = /^[\w .,*+-]{1,40}$/.test(text) ? `, not "${text}"` : '';
      context.addIssue(`must be ${expected}${found}`);
      return z.NEVER;
    })
    .describe(expected);
}

function oneOf<const T extends string>(...choices: T[]): z.ZodType<T, string> {
  return setting(`one of ${choices.join(', ')}`, (text) => choices.find((choice) => choice === text));
}

function duration(least: string, most: string): z.ZodType<number, string> {
  return setting(`a duration with a unit, from ${least} to ${most}`, (text) => {
    const [min = NaN, value = NaN, max = NaN] = [least, text, most].map((part) => parseDuration(part));
    return min <= value && value <= max ? value : undefined;
  });
}

/** A quantity as in a Pod's resources, in bytes. */
function parseSize(text: string): number | undefined {
  const [, number, prefix = '', binary] = /^(\d+(?:\.\d+)?)([MGT])(i?)$/.exec(text) ?? [];
  const bytes = Math.floor(Number(number) * (binary ? 1024 : 1000) ** (2 + 'MGT'.indexOf(prefix)));
  return bytes >= 2 ** 27 && bytes <= 2 ** 40 ? bytes : undefined;
}

function parseNamespaces(text: string): string[] | '*' | undefined {
  if (text === '*') return '*';
  const names = text.split(',').map((name) => name.trim());
  return names.every((name) => NAMESPACE.test(name)) ? [...new Set(names)] : undefined;
}

function parseAccount(text: string): { namespace?: string; name: string } | undefined {
  const [, namespace, name = ''] = /^(?:([^/]*)\/)?(.*)$/.exec(text) ?? [];
  return OBJECT_NAME.test(name) && (namespace === undefined || NAMESPACE.test(namespace))
    ? { namespace, name }
    : undefined;
}

function parseAddress(text: string): { host: string; port: number } | undefined {
  const match = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text);
  if (!match || Number(match[3]) > 65535) return undefined;
  return { host: match[1] ?? match[2] ?? '', port: Number(match[3]) };
}

const natsUrl = z.string().superRefine((text, context) => {
  const error = natsUrlError(text);
  if (error) context.addIssue(error.problem);
});

/** The description of a variable says what it means, and that of the schema inside it what it allows. */
export const environmentSchema = z.object({
  KUBECONFIG: z
    .string()
    .optional()
    .describe("The cluster that Belay runs in. Unset: the Pod's own, or else `~/.kube/config`."),
  BELAY_NAMESPACE: setting("a namespace's name", (text) => NAMESPACE.exec(text)?.[0])
    .prefault('belay-system')
    .describe("Belay's own namespace. It holds the Leases, and must exist."),
  BELAY_NATS_URL: natsUrl
    .optional()
    .describe(
      "Servers of NATS 2.9 or later, as in `nats://user:password@a:4222,tls://b`. Percent-encode credentials; the first server's serve for all. Unset: no NATS.",
    ),
  BELAY_HELM: z.string().prefault('helm').describe('Helm 3.17 or later, or 4.'),
  BELAY_KUSTOMIZE: z
    .string()
    .optional()
    .describe('Runs post-renderers: kustomize 5, or a file named `kubectl`. Unset: either of those on `PATH`.'),
  BELAY_TRUSTED_NAMESPACES: setting('names of namespaces with commas between them, or *', parseNamespaces)
    .optional()
    .describe("The namespaces whose Releases are a cluster administrator's. Unset: Belay's own."),
  BELAY_CLUSTER_NAME: setting(
    'a name of at most 128 letters, digits, spaces and any of _.:/@-',
    (text) => /^[A-Za-z0-9][\w .:/@-]{0,127}$/.exec(text)?.[0],
  )
    .optional()
    .describe('Names this cluster in notifications.'),
  BELAY_CONCURRENCY: setting('a whole number from 1 to 256', (text) =>
    /^[1-9]\d*$/.test(text) && Number(text) <= 256 ? Number(text) : undefined,
  )
    .prefault('8')
    .describe('The helm processes of one deployer. Waiting takes none.'),
  BELAY_RENDER_MEMORY: setting('a size with a unit, from 128Mi to 1Ti', parseSize)
    .prefault('1Gi')
    .describe('The most that those processes take together. There is at most one for each 128 MiB.'),
  BELAY_RENDER_TIMEOUT: duration('1s', '1h')
    .prefault('2m')
    .describe('The longest that one render may take, with its post-renderers.'),
  BELAY_LEASE: duration('1s', '1h')
    .prefault('30s')
    .describe(
      'How long a silent replica counts as alive. Less recovers sooner from a crash; more rides out a longer outage. Give every app the same.',
    ),
  BELAY_RECHECK: duration('50ms', '24h')
    .prefault('10s')
    .describe('How often whatever waits is checked again, and the longest pause after an unexpected error.'),
  BELAY_RETRY_MAX: duration('50ms', '168h').prefault('1h').describe('The longest back-off between failed attempts.'),
  BELAY_STUCK_AFTER: duration('1s', '168h')
    .prefault('15m')
    .describe("When someone else's unfinished operation is presumed dead. Give every app the same."),
  BELAY_SHUTDOWN_GRACE: duration('0s', '24h')
    .prefault('10m')
    .describe('How long reconciles and event handlers may take to finish at shutdown.'),
  BELAY_FLUX: oneOf('off', 'observe', 'enforce')
    .prefault('enforce')
    .describe("What Belay does about Flux's HelmReleases. A namespace can override it."),
  BELAY_FLUX_ACCOUNT: setting('a ServiceAccount, as namespace/name or as a name alone', parseAccount)
    .optional()
    .describe('As whom Belay acts for a HelmRelease that names no ServiceAccount. Unset: `belay-helm`.'),
  BELAY_PLUNGER_STRATEGY: oneOf('amend', 'delete')
    .prefault('amend')
    .describe("How a HelmRelease's `uninstalling` revision is repaired first."),
  BELAY_HTTP_ADDRESS: setting('host:port, such as 127.0.0.1:8080', parseAddress)
    .prefault('127.0.0.1:0')
    .describe('Where probes and metrics are served. Port 0 picks a free one, and no host means every interface.'),
  BELAY_WEBHOOK_URL: setting('an https:// URL with no credentials, query or fragment', (text) =>
    /^https:\/\/[^@?#\s]+$/.test(text) && URL.canParse(text) ? text : undefined,
  )
    .optional()
    .describe('Outside a cluster: where the API server calls the guard. It counts before the Service.'),
  BELAY_WEBHOOK_SERVICE: setting("a Service's name", (text) => NAMESPACE.exec(text)?.[0])
    .optional()
    .describe("In a cluster: the Service in Belay's namespace that leads to the guard, on the guard's own port."),
  BELAY_WEBHOOK_ADDRESS: setting('host:port with a fixed port, such as :9443', (text) => {
    const address = parseAddress(text);
    return address?.port ? address : undefined;
  })
    .optional()
    .describe("Where the guard listens. Unset: the URL's host and port, or else `:9443`."),
  BELAY_WEBHOOK_FAILURE_POLICY: oneOf('Auto', 'Ignore', 'Fail')
    .prefault('Auto')
    .describe('Which writes are refused while the guard is down.'),
  BELAY_WEBHOOK_TLS_SECRET: setting("a Secret's name", (text) => OBJECT_NAME.exec(text)?.[0])
    .optional()
    .describe("The guard's certificate, if you or cert-manager keep it. Unset: the guard makes its own."),
  BELAY_WEBHOOK_OWNER: setting("a ClusterRole's name", (text) => OBJECT_NAME.exec(text)?.[0])
    .optional()
    .describe('A ClusterRole that owns the webhook configurations, so that they go when it does.'),
  BELAY_WEBHOOK_CERT_LIFETIME: duration('5s', '87600h')
    .prefault('2160h')
    .describe("The lifetime of the guard's own certificate."),
  BELAY_IMPERSONATE_APPS: oneOf('true', 'false')
    .prefault('false')
    .describe('Whether each app acts as the ServiceAccount `belay-APP`, as it must where several share a process.'),
  BELAY_LOG_LEVEL: oneOf('trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent')
    .prefault('info')
    .describe('Logs are JSON lines on stdout.'),
});

const settingsSchema = environmentSchema.transform((env) => ({
  kubeconfig: env.KUBECONFIG,
  namespace: env.BELAY_NAMESPACE,
  /** May hold credentials: never log it. Unset means no NATS. */
  natsUrl: env.BELAY_NATS_URL,
  helm: env.BELAY_HELM,
  kustomize: env.BELAY_KUSTOMIZE,
  trustedNamespaces: env.BELAY_TRUSTED_NAMESPACES ?? [env.BELAY_NAMESPACE],
  clusterName: env.BELAY_CLUSTER_NAME,
  concurrency: env.BELAY_CONCURRENCY,
  renderMemory: env.BELAY_RENDER_MEMORY,
  renderTimeout: env.BELAY_RENDER_TIMEOUT,
  lease: env.BELAY_LEASE,
  recheck: env.BELAY_RECHECK,
  retryMax: env.BELAY_RETRY_MAX,
  stuckAfter: env.BELAY_STUCK_AFTER,
  shutdownGrace: env.BELAY_SHUTDOWN_GRACE,
  flux: env.BELAY_FLUX,
  fluxAccount: env.BELAY_FLUX_ACCOUNT,
  plungerStrategy: env.BELAY_PLUNGER_STRATEGY,
  httpAddress: env.BELAY_HTTP_ADDRESS,
  webhookUrl: env.BELAY_WEBHOOK_URL,
  webhookService: env.BELAY_WEBHOOK_SERVICE,
  webhookAddress: env.BELAY_WEBHOOK_ADDRESS,
  webhookFailurePolicy: env.BELAY_WEBHOOK_FAILURE_POLICY,
  webhookTlsSecret: env.BELAY_WEBHOOK_TLS_SECRET,
  webhookOwner: env.BELAY_WEBHOOK_OWNER,
  webhookCertLifetime: env.BELAY_WEBHOOK_CERT_LIFETIME,
  impersonateApps: env.BELAY_IMPERSONATE_APPS === 'true',
  logLevel: env.BELAY_LOG_LEVEL,
}));

/** Durations are in milliseconds, and sizes in bytes. */
export type Settings = z.infer<typeof settingsSchema> & { natsCredentials?: NatsCredentials };

/** An empty variable counts as unset. Unknown ones are ignored: Kubernetes adds BELAY_* of its own for Services. */
export function readSettings(environment: Record<string, string | undefined>): Settings {
  const given = Object.entries(environment).map(([name, text]) => [name, text?.trim() || undefined]);
  const parsed = settingsSchema.safeParse(Object.fromEntries(given));
  const natsCredentials = readNatsCredentials(environment);
  const problems = [
    ...(parsed.error?.issues ?? []).map(({ path, message }) => `${path.join()} ${message}`),
    ...checkNatsCredentials(natsCredentials, environment.BELAY_NATS_URL),
  ];
  if (!parsed.success || problems.length > 0) throw new InvalidSettings(problems.join('\n'));
  return { ...parsed.data, natsCredentials };
}
