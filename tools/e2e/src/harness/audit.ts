import { closeSync, fstatSync, mkdirSync, openSync, readSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startControlPlane, type ControlPlane } from '@belay/sandbox';
import * as z from 'zod';

const WRITES = ['create', 'update', 'patch', 'delete', 'deletecollection'];
/** Reviews are sent as creates, but store nothing. */
const REVIEWS = ['authorization.k8s.io', 'authentication.k8s.io'];
const ACCOUNTS = 'system:serviceaccounts';
const KUBERNETES_ACCOUNTS = `${ACCOUNTS}:kube-system`;

/** The first rule that matches counts. Every write is recorded whole, and ServiceAccounts' reads as metadata. */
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
    // The message is empty if the client asked only for metadata.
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
export interface AuditedControlPlane extends ControlPlane {
  /** Every write, by anyone. */
  writes(): AuditedWrite[];
  /** Every write, and the reads of ServiceAccounts outside kube-system. A watch is there at its start and its end. */
  requests(): AuditedRequest[];
  /** The requests that were answered with 403. */
  refusals(): AuditedRequest[];
}

/** The policy records nothing but writes at this level. */
const WRITE_LEVEL = '"level":"RequestResponse"';

/** Starts a control plane whose API server keeps an audit log. */
export async function startAuditedControlPlane(options: {
  dir: string;
  users?: string[];
  flags?: string[];
}): Promise<AuditedControlPlane> {
  const policy = join(options.dir, 'audit-policy.json');
  const log = logOf(options);
  mkdirSync(options.dir, { recursive: true, mode: 0o700 });
  writeFileSync(policy, JSON.stringify(POLICY));
  const flags = [`--audit-policy-file=${policy}`, `--audit-log-path=${log}`, '--audit-log-maxsize=100000'];
  return audited(await startControlPlane({ ...options, flags: [...flags, ...(options.flags ?? [])] }));
}

/** Empties the audit log, and returns the control plane with lists that begin here. */
export function withNewAuditLog(plane: AuditedControlPlane): AuditedControlPlane {
  truncateSync(logOf(plane));
  return audited(plane);
}

function logOf({ dir }: { dir: string }): string {
  return join(dir, 'audit.jsonl');
}

function audited(plane: ControlPlane): AuditedControlPlane {
  const log = logOf(plane);
  const parse = (line: string): AuditedRequest => requestSchema.parse(JSON.parse(line));
  // Refusals are read after every test and writes many times a second, so both parse only the lines that could match.
  const refusals = tail(log, (line) => (line.includes('"code":403') ? parse(line) : undefined));
  return {
    ...plane,
    requests: tail(log, parse),
    writes: tail(log, (line) => (line.includes(WRITE_LEVEL) ? parse(line) : undefined)),
    refusals: () => refusals().filter(({ status }) => status === 403),
  };
}

/** Returns a function that gives what `parse` makes of every whole line of a growing file. It parses each line once. */
function tail<T>(file: string, parse: (line: string) => T | undefined): () => T[] {
  const entries: T[] = [];
  let offset = 0;
  return () => {
    const descriptor = openSync(file, 'r');
    const buffer = Buffer.alloc(fstatSync(descriptor).size - offset);
    const added = buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, offset));
    closeSync(descriptor);
    // The piece after the last newline is empty, or still being written.
    const whole = added.subarray(0, added.lastIndexOf('\n') + 1);
    offset += whole.length;
    for (const line of whole.toString().split('\n').slice(0, -1)) {
      const entry = parse(line);
      if (entry !== undefined) entries.push(entry);
    }
    return [...entries];
  };
}
