import type { Release } from '@belay/api';
import type { HelmResult, RevisionTexts } from '@belay/helm';
import { formatKey, messageOf } from '@belay/k8s';
import { crdsOf, renderOptions } from '@belay/runtime';
import { notEmpty, type BelayCommand } from '../command';
import { WithFluxSources } from '../files/flux-sources';
import { ReleaseFiles, type FileOwner } from '../files/release-files';
import { masked } from '../preview/mask';
import { ALL_HIDDEN, maskDocuments, probe, type MaskedDocument } from '../preview/probe';
import { Renderer } from '../preview/renderer';
import { variantsOf } from '../preview/variants';
import { tenancyOf } from '../read/tenancy';
import { releasesWithoutCluster, type PlannedRelease } from '../rollouts/releases';
import { isSet } from '../rollouts/target';
import { fail, formatData, print, warn } from '../terminal/output';
import { escapeActive, isInert } from '../terminal/text';

interface Options {
  filename?: string[];
  namespace?: string;
  showSecrets?: boolean;
  includeCrds?: boolean;
  kubeVersion?: string;
  apiVersions?: string[];
  belayNamespace: string;
}

export function addTemplate(program: BelayCommand): void {
  const command = program.command('template');
  command
    .summary('render the Releases in files, with no cluster')
    .description(
      'Render the Releases in files, with no cluster. The files must also have the Secrets, ConfigMaps and Flux sources that they name.',
    )
    .targetArgument('[name]', 'the one Release to take from the files')
    .releaseFileFlags()
    .option('--include-crds', "also print the files in the chart's crds/")
    .option('--kube-version <version>', 'the version of Kubernetes that templates see', notEmpty)
    .option(
      '--api-versions <versions>',
      'further APIs that templates see, with commas between them',
      (value: string, earlier: string[] = []) => [...earlier, ...value.split(',')],
    )
    .namespaceFlag()
    .belayNamespaceFlag()
    .examples({
      'Render a Release with its values': 'belay template -f web.yaml -f web-values.yaml',
      'Render what kustomize builds': 'kubectl kustomize . | belay template -f - --kube-version 1.33.0',
    })
    .action((name: string | undefined, options: Options) => {
      if (!options.filename) command.error('error: give the files of the Releases with -f');
      return template(name, options);
    });
}

async function template(name: string | undefined, options: Options): Promise<void> {
  const files = await ReleaseFiles.read(options.filename ?? [], options.namespace ?? 'default');
  const sources = new WithFluxSources(files);
  const renderer = new Renderer(sources, tenancyOf(options.belayNamespace), sources.relay);
  const { releases, owners } = files.named(name);
  const all = [
    ...releases.map(({ release, source }) => ({ type: 'release' as const, key: release.metadata, release, source })),
    ...owners.flatMap((owner) => releasesOfSet(files, owner).map((each) => ({ ...each, source: owner.source }))),
  ];
  if (all.length === 0)
    throw new Error('A CatalogEntry renders nothing by itself. Add a Release that names it in chart.catalogRef.');
  for (const each of all) {
    try {
      if (each.type !== 'release') throw new Error(each.message);
      print(await linesFor(renderer, each.release, options));
    } catch (error) {
      fail(`${each.source.locate()}: Release ${formatKey(each.key)}: ${messageOf(error)}`);
    }
  }
}

function releasesOfSet({ clusters }: ReleaseFiles, { kind, admit }: FileOwner): PlannedRelease[] {
  const set = kind.namespaced ? admit() : undefined;
  if (!set || !isSet(set)) return [];
  const candidates = clusters.filter(({ namespace }) => namespace === set.metadata.namespace);
  const { planned, madeUp } = releasesWithoutCluster(set, candidates);
  if (madeUp) {
    const labels = Object.entries(madeUp.labels).map((pair) => pair.join('='));
    warn(
      `The files have no cluster that ReleaseSet ${formatKey(set.metadata)} selects, so it is rendered for one named ${madeUp.name}, with the labels ${labels.join(',') || '(none)'}.`,
    );
  }
  return planned;
}

async function linesFor(renderer: Renderer, release: Release, options: Options): Promise<string[]> {
  const { showSecrets = false, includeCrds, kubeVersion, apiVersions } = options;
  const { inputs, problem } = await renderer.resolve(release, { record: undefined, history: [], storage: undefined });
  if (!inputs) {
    // The deployer's advice is to create the object in the cluster.
    const advice = 'is in none of the files, and template reads no cluster. Add its file with -f.';
    throw new Error(
      (problem?.message ?? 'Its chart is unavailable.').replace(/does not exist\. (?:Create|Ask).*/s, advice),
    );
  }
  const [helm, { chart, values }] = await Promise.all([renderer.helm(), renderer.open(inputs)]);
  const target = renderer.targetOf(release);
  const request = { chart, values, ...renderOptions(release), kubeVersion, apiVersions };
  const real = helm.template(target, request);
  const render = (variant: object): Promise<HelmResult<{ release: RevisionTexts }>> =>
    helm.template(target, { ...request, ...variant });
  const probing = variantsOf(request, { hasCluster: false }).then((variants) =>
    probe(variants, render, real, showSecrets),
  );
  const [result, probes] = await Promise.all([real, probing]);
  if (!result.ok) throw new Error(result.message);
  if (probes.hasFailed) warn(ALL_HIDDEN);

  const crds = includeCrds && crdsOf(release, 'install') !== 'Skip' ? await helm.crds(target, request) : undefined;
  if (crds && !crds.ok) throw new Error(crds.message);
  const manifest = (crds?.files ?? [])
    .map(({ path, content }) => `---\n# Source: ${path}\n${content.toString()}\n`)
    .join('');
  const documents = [
    ...maskDocuments({ manifest, hooks: [] }, { hasFailed: false }, { showSecrets }),
    ...maskDocuments(result.release, probes, { showSecrets }),
  ];
  return [`# Release: ${formatKey(release.metadata)}`, ...documents.flatMap((each) => linesOf(each, showSecrets))];
}

/** A document stays as helm wrote it, unless it has something to hide or to escape. */
function linesOf({ text, isStable, objects }: MaskedDocument, showSecrets: boolean): string[] {
  const found = objects();
  const source = /^# Source: .*/m.exec(text)?.[0];
  if (found.length === 0 && !/^\s*[^\s#-]/m.test(text)) return [];
  const isRandom = found.some(({ mask }) => mask?.why === 'random');
  const remarks = showSecrets && isRandom ? ['# Parts of this are random on each render.'] : [];
  const isPlain = showSecrets || (isStable && found.length > 0 && found.every(({ mask }) => !mask));
  if (isPlain && isInert(text.replace(/[\n\t]/g, ''))) return [...text.replace(/\n$/, '').split('\n'), ...remarks];
  if (found.length === 0) throw new Error(`${source?.slice(10) ?? 'A template'} renders text that is not valid YAML.`);
  return found.flatMap(({ body, mask }) => [
    '---',
    ...(source ? [escapeActive(source)] : []),
    ...formatData('yaml', showSecrets ? body : masked(body, mask), { blocks: true }),
    ...remarks,
  ]);
}
