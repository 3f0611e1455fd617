import { anyObjectSchema, CustomResourceDefinitions, type AnyObject, type Client, type Kind } from '@belay/k8s';
import { ensurePrograms } from '@belay/sandbox';
import { execa } from 'execa';
import { parseAllDocuments } from 'yaml';
import { eventually } from '@belay/sandbox';

export const HelmCharts: Kind<AnyObject> = {
  apiVersion: 'source.toolkit.fluxcd.io/v1',
  kind: 'HelmChart',
  plural: 'helmcharts',
  namespaced: true,
  schema: anyObjectSchema,
};

/** helm-controller does not start without the sources that it watches. */
const NEEDED = /^(helmreleases\.helm|(helmcharts|ocirepositories|externalartifacts)\.source)\.toolkit\.fluxcd\.io$/;
const Definitions = { ...CustomResourceDefinitions, schema: anyObjectSchema };

/** Installs Flux's own CRDs, which its CLI prints without a network. */
export async function installFluxCrds(client: Client, home: NodeJS.ProcessEnv): Promise<void> {
  const { flux } = await ensurePrograms(['flux']);
  const args = ['install', '--export', '--components=helm-controller,source-controller'];
  const { stdout } = await execa(flux, args, { extendEnv: false, env: home });
  const crds = parseAllDocuments(stdout, { version: '1.1' })
    .map((document) => document.toJS() as AnyObject | null)
    .filter((object): object is AnyObject => object?.kind === Definitions.kind && NEEDED.test(object.metadata.name));
  for (const crd of crds) {
    await client.apply(Definitions, crd, { force: true });
    const { group, names, versions } = CustomResourceDefinitions.schema.parse(
      await client.get(Definitions, crd.metadata),
    ).spec;
    const apiVersion = `${group}/${versions.find(({ storage }) => storage)?.name}`;
    await eventually(async () => {
      const kind = await client.discover(apiVersion, names.kind);
      return kind !== undefined && client.list(kind);
    });
  }
}
