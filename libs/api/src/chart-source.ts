import * as z from 'zod';
import { dataKey, objectName, rules, type Rule } from './fields';

/** `where` is the namespace that the references resolve in, in words. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- zod infers it
const locationIn = (where: string) =>
  z.object({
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
      .object({ name: objectName.describe(`A Secret in ${where}.`) })
      .optional()
      .describe(
        'Credentials for the repository: `username` and `password`, `ca.crt`, `tls.crt` and `tls.key`, or `.dockerconfigjson`.',
      ),
    plainHttp: z.boolean().optional().describe('Reach an `oci://` registry without TLS.'),
    configMapRef: z
      .object({
        name: objectName.describe(`A ConfigMap in ${where}.`),
        key: dataKey.default('chart.tgz').describe('The key in `binaryData`.'),
      })
      .optional()
      .describe('A packaged chart in a ConfigMap, in place of a repository.'),
  });

const REPOSITORY_RULES: Rule[] = [
  {
    rule: '!has(self.repository) || (has(self.name) && has(self.version))',
    message: 'a repository needs name and version; version "*" is the newest',
  },
  {
    rule: 'has(self.repository) || !(has(self.name) || has(self.version) || has(self.secretRef) || (has(self.plainHttp) && self.plainHttp))',
    message: 'name, version, secretRef and plainHttp belong with repository; remove them',
  },
];

export const chartSourceSchema = locationIn('the same namespace')
  .extend({
    catalogRef: z
      .object({ name: objectName.describe('The name of a CatalogEntry.') })
      .optional()
      .describe("The chart of a CatalogEntry, in place of a repository. The entry's `overrideValues` come with it."),
  })
  .meta(
    rules(
      {
        rule: '[has(self.repository), has(self.configMapRef), has(self.catalogRef)].exists_one(named, named)',
        message: 'name exactly one source: repository or configMapRef, or catalogRef',
      },
      ...REPOSITORY_RULES,
    ),
  );

export const entryChartSchema = locationIn("Belay's namespace").meta(
  rules(
    {
      rule: 'has(self.repository) != has(self.configMapRef)',
      message: 'name exactly one source: repository or configMapRef',
    },
    ...REPOSITORY_RULES,
  ),
);

/** A source that says itself where the chart is. */
export type ChartLocation = z.infer<typeof entryChartSchema>;
