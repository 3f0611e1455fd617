import { z } from 'zod';
import { dataKey, objectName, rules } from './fields';

export const chartSourceSchema = z
  .object({
    repository: z
      .string()
      .max(2048)
      .meta(
        rules(
          {
            rule: "self.matches('^(https?|oci)://[^/?#[:space:]]+([/?][^[:space:]]*)?$')",
            message:
              'must be a URL that starts with https://, http:// or oci://; for a local chart, package it and use configMapRef',
          },
          {
            rule: "!self.matches('^[a-z]+://[^/?#]*@')",
            message: 'must not hold credentials; put them in a Secret and name it in secretRef',
          },
        ),
      )
      .optional()
      .describe('An HTTP chart repository, or an OCI registry path without the chart name.'),
    name: z
      .string()
      .max(250)
      .regex(/^[a-zA-Z0-9][-._a-zA-Z0-9]*(\/[a-zA-Z0-9][-._a-zA-Z0-9]*)*$/)
      .optional()
      .describe('The name of the chart in the repository.'),
    version: z
      .string()
      .min(1)
      .max(256)
      .optional()
      .describe('A version, or a range in the syntax of Helm. `"*"` is the newest.'),
    secretRef: z
      .object({ name: objectName.describe('A Secret in the same namespace.') })
      .optional()
      .describe(
        'Credentials for the repository: `username` and `password`, `ca.crt`, `tls.crt` and `tls.key`, or `.dockerconfigjson`.',
      ),
    plainHttp: z.boolean().optional().describe('Reach an `oci://` registry without TLS.'),
    configMapRef: z
      .object({
        name: objectName.describe('A ConfigMap in the same namespace.'),
        key: dataKey.default('chart.tgz').describe('The key in `binaryData`.'),
      })
      .optional()
      .describe('A packaged chart in a ConfigMap, in place of a repository.'),
  })
  .meta(
    rules(
      {
        rule: 'has(self.repository) != has(self.configMapRef)',
        message: 'name exactly one source: repository or configMapRef',
      },
      {
        rule: '!has(self.repository) || (has(self.name) && has(self.version))',
        message: 'a repository needs name and version; version "*" is the newest',
      },
      {
        rule: 'has(self.repository) || !(has(self.name) || has(self.version) || has(self.secretRef) || (has(self.plainHttp) && self.plainHttp))',
        message: 'name, version, secretRef and plainHttp belong with repository; remove them',
      },
    ),
  );

export type ChartSource = z.infer<typeof chartSourceSchema>;
