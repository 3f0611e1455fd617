import * as z from 'zod';
import { dataKey, namespaceName, objectName, rules, type Rule } from './fields';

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
      .describe('A version, or a range in the syntax of Helm. `"*"` is the newest. Optional beside `digest`.'),
    digest: z
      .string()
      .max(71)
      .regex(/^sha256:[0-9a-f]{64}$/)
      .optional()
      .describe("Pins the content: the digest of an OCI manifest, or of the chart's archive."),
    ignoreIndexDigest: z
      .boolean()
      .optional()
      .describe("Accept an archive that has another digest than the repository's index says, as Helm does."),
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
    rule: '!has(self.repository) || (has(self.name) && (has(self.version) || has(self.digest)))',
    message: 'a repository needs name and version; version "*" is the newest',
  },
  {
    rule: 'has(self.repository) || !(has(self.name) || has(self.version) || has(self.secretRef) || (has(self.plainHttp) && self.plainHttp))',
    message: 'name, version, secretRef and plainHttp belong with repository; remove them',
  },
  {
    rule: 'has(self.repository) || !has(self.ignoreIndexDigest) || !self.ignoreIndexDigest',
    message: 'ignoreIndexDigest belongs with repository; remove it',
  },
];

const sourceRefSchema = z.object({
  kind: z.enum(['HelmChart', 'OCIRepository', 'ExternalArtifact']).describe('Its kind, in `source.toolkit.fluxcd.io`.'),
  name: objectName.describe('Its name.'),
  namespace: namespaceName
    .optional()
    .describe(
      "Its namespace. Default: the Release's. Another needs a trusted namespace, or an identity that may get the source.",
    ),
});

export type SourceRef = z.infer<typeof sourceRefSchema>;

export const chartSourceSchema = locationIn('the same namespace')
  .extend({
    catalogRef: z
      .object({
        name: objectName.describe('The name of a CatalogEntry.'),
        revision: z
          .string()
          .max(64)
          .optional()
          .describe("One of the entry's `status.revisions`, as its rollout sets it. Unset: the entry as it is."),
        version: z.string().max(256).optional().describe('Pins the chart to this version, if the entry allows it.'),
      })
      .optional()
      .describe("The chart of a CatalogEntry, in place of a repository. The entry's `overrideValues` come with it."),
    sourceRef: sourceRefSchema.optional().describe('The artifact of a Flux source, in place of a repository.'),
  })
  .meta(
    rules(
      {
        rule: '[has(self.repository), has(self.configMapRef), has(self.catalogRef), has(self.sourceRef)].exists_one(named, named)',
        message: 'name exactly one source: repository, configMapRef, catalogRef or sourceRef',
      },
      {
        rule: '!has(self.catalogRef) || !has(self.digest)',
        message: 'digest does not go with catalogRef; the CatalogEntry pins its chart',
      },
      {
        rule: '!has(self.sourceRef) || !has(self.digest)',
        message: 'digest does not go with sourceRef; pin the chart in the Flux source',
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
