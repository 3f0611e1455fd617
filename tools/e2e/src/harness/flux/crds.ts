import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  anyKind,
  anyObjectSchema,
  CustomResourceDefinitions,
  withMetadata,
  type AnyObject,
  type Client,
  type Kind,
} from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { parseAllDocuments } from 'yaml';
import { eventually } from '../eventually';
import { REAL_FLUX } from './real';

export const HelmCharts = anyKind('source.toolkit.fluxcd.io/v1', 'HelmChart');
export const HelmRepositories: Kind<AnyObject> = { ...HelmCharts, kind: 'HelmRepository', plural: 'helmrepositories' };

const NEEDED = /^(helmreleases\.helm|helm(charts|repositories)\.source)\.toolkit\.fluxcd\.io$/;
const Definitions = { ...CustomResourceDefinitions, schema: anyObjectSchema };
/** `flux uninstall` finds the CRDs by these labels. */
const LABELS = { 'app.kubernetes.io/part-of': 'flux', 'app.kubernetes.io/instance': 'flux-system' };

/** The real controllers come with their CRDs, and need them all. Flux's CLI prints the stand-in's without a network. */
async function readCrds(home: NodeJS.ProcessEnv, needed: RegExp): Promise<AnyObject[]> {
  const parse = (text: string): AnyObject[] =>
    parseAllDocuments(text, { version: '1.1' })
      .map((document) => document.toJS() as AnyObject | null)
      .filter((object): object is AnyObject => object?.kind === Definitions.kind);
  if (REAL_FLUX) {
    const folder = join(REAL_FLUX, 'crds');
    return readdirSync(folder).flatMap((file) => parse(readFileSync(join(folder, file), 'utf8')));
  }
  const { flux } = await ensurePrograms(['flux']);
  const args = ['install', '--export', '--components=helm-controller,source-controller'];
  const { stdout } = await execa(flux, args, { extendEnv: false, env: home });
  return parse(stdout).filter(({ metadata }) => needed.test(metadata.name));
}

export async function installFluxCrds(client: Client, home: NodeJS.ProcessEnv, needed = NEEDED): Promise<void> {
  const crds = (await readCrds(home, needed)).map((crd) => withMetadata(crd, { labels: LABELS }));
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
