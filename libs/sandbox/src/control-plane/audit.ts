import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { tail } from './tail';

const WRITES = ['create', 'update', 'patch', 'delete', 'deletecollection'];
/** Reviews are sent as creates, but store nothing. */
const REVIEWS = ['authorization.k8s.io', 'authentication.k8s.io'];
const ACCOUNTS = 'system:serviceaccounts';
const KUBERNETES_ACCOUNTS = `${ACCOUNTS}:kube-system`;

/** The first rule that matches counts. Every write is recorded whole, and of the rest what ServiceAccounts ask. */
const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'Metadata', userGroups: [ACCOUNTS], resources: REVIEWS.map((group) => ({ group })) },
    { level: 'None', resources: REVIEWS.map((group) => ({ group })) },
    { level: 'RequestResponse', verbs: WRITES },
    { level: 'None', userGroups: [KUBERNETES_ACCOUNTS] },
    { level: 'Metadata', userGroups: [ACCOUNTS] },
  ],
};

const user = z.object({ username: z.string().default('') });

const requestSchema = z
  .object({
    verb: z.string(),
    user,
    impersonatedUser: user.optional(),
    userAgent: z.string().default(''),
    requestURI: z.string(),
    objectRef: z
      .object({
        apiGroup: z.string().default(''),
        resource: z.string(),
        subresource: z.string().default(''),
        namespace: z.string().optional(),
        name: z.string().optional(),
      })
      .prefault({ resource: '' }),
    responseStatus: z.object({ code: z.number(), message: z.string().default('') }),
    requestObject: z.unknown().optional(),
    responseObject: z.unknown().optional(),
    annotations: z.record(z.string(), z.string()).default({}),
    requestReceivedTimestamp: z.string(),
    stageTimestamp: z.string(),
  })
  .transform(({ objectRef: object, ...event }) => ({
    verb: event.verb,
    group: object.apiGroup,
    resource: object.resource,
    subresource: object.subresource,
    namespace: object.namespace,
    name: object.name,
    user: event.user.username,
    impersonated: event.impersonatedUser?.username,
    userAgent: event.userAgent,
    dryRun: /[?&]dryRun=/.test(event.requestURI),
    status: event.responseStatus.code,
    // Empty if only metadata was asked for.
    message: event.responseStatus.message,
    // `allow` or `forbid`. A request whose impersonation is refused gets no further, and has neither.
    decision: event.annotations['authorization.k8s.io/decision'],
    body: event.requestObject,
    reply: event.responseObject,
    received: event.requestReceivedTimestamp,
    time: event.stageTimestamp,
  }));

/** One request, as the API server recorded it. `status` says whether it succeeded, and `message` why not. */
export type AuditedRequest = z.infer<typeof requestSchema>;
/** One attempt to change something. */
export type AuditedWrite = AuditedRequest;

/** Each list is oldest first. A request is recorded just after its reply is sent. */
export interface Audit {
  /** Every write, by anyone. */
  writes(): AuditedWrite[];
  /** Every write, and the reads of ServiceAccounts outside kube-system. A watch is there at its start and its end. */
  requests(): AuditedRequest[];
  /** Those of them that were answered with 403. */
  refusals(): AuditedRequest[];
}

/** The policy records nothing but writes at this level. */
const WRITE_LEVEL = '"level":"RequestResponse"';

const logFile = (dir: string): string => join(dir, 'audit.jsonl');

/** Writes the audit policy into `dir`, and returns the API server's flags for it. */
export function prepareAudit(dir: string): string[] {
  const policy = join(dir, 'audit-policy.json');
  writeFileSync(policy, JSON.stringify(POLICY));
  return [`--audit-policy-file=${policy}`, `--audit-log-path=${logFile(dir)}`, '--audit-log-maxsize=100000'];
}

export function openAudit(dir: string): Audit {
  const parse = (line: string): AuditedRequest => requestSchema.parse(JSON.parse(line));
  const requests = tail(logFile(dir), parse);
  // Asked after every test, so it parses only the lines that could be one.
  const refusals = tail(logFile(dir), (line) => (line.includes('"code":403') ? parse(line) : undefined));
  // A fault run asks many times a second, and most lines are reads.
  const writes = tail(logFile(dir), (line) => (line.includes(WRITE_LEVEL) ? parse(line) : undefined));
  return {
    requests,
    writes,
    refusals: () => refusals().filter(({ status }) => status === 403),
  };
}
