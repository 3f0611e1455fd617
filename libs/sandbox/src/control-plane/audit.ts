import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';

const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    // Reviews are sent as creates, but store nothing.
    { level: 'None', resources: [{ group: 'authorization.k8s.io' }, { group: 'authentication.k8s.io' }] },
    { level: 'RequestResponse', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] },
  ],
};

const user = z.object({ username: z.string().default('') });

const writeSchema = z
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
    responseStatus: z.object({ code: z.number() }),
    requestObject: z.unknown().optional(),
    responseObject: z.unknown().optional(),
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
    body: event.requestObject,
    reply: event.responseObject,
    time: event.stageTimestamp,
  }));

/** One attempt to change something, as the API server recorded it. `status` says whether it succeeded. */
export type AuditedWrite = z.infer<typeof writeSchema>;

const logFile = (dir: string): string => join(dir, 'audit.jsonl');

/** Writes the audit policy into `dir`, and returns the API server's flags for it. */
export function prepareAudit(dir: string): string[] {
  const policy = join(dir, 'audit-policy.json');
  writeFileSync(policy, JSON.stringify(POLICY));
  return [`--audit-policy-file=${policy}`, `--audit-log-path=${logFile(dir)}`, '--audit-log-maxsize=100000'];
}

export function readAudit(dir: string): AuditedWrite[] {
  // The piece after the last newline is empty, or still being written.
  const lines = readFileSync(logFile(dir), 'utf8').split('\n').slice(0, -1);
  return lines.map((line) => writeSchema.parse(JSON.parse(line)));
}
