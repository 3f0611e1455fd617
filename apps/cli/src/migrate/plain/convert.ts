import { Releases } from '@belay/api';
import { HelmReleases, locationOf } from '@belay/flux';
import {
  exactInteger,
  readConfigMapRevisions,
  readHistory,
  readRelease,
  type Revision,
  type StoredRelease,
} from '@belay/helm';
import { formatKey, type Client, type Key } from '@belay/k8s';
import { describeRelease, hasNoRelease, listSome, storageOf } from '@belay/releases';
import { formatFloat, isValues, readDocuments } from '@belay/values';
import { ifReadable, listVisible, type Session } from '../../cluster';
import { named } from '../../command-lines';
import { Renderer } from '../../preview/renderer';
import { relayThrough } from '../../preview/source-controller';
import { readTenancy } from '../../read/tenancy';
import { formatData } from '../../terminal/output';
import { asStored, withServerFields, type NewObject } from '../apply/objects';
import { withExactIntegers } from './integers';
import { packStoredChart, storedChartOf, subchartsOf, type StoredChart } from './stored-chart';

export interface PlainOptions {
  /** The chart's repository, which Helm does not store. */
  repo?: string;
  repoSecret?: string;
  plainHttp?: boolean;
  serviceAccount?: string;
  showSecrets?: boolean;
  belayNamespace: string;
}

export interface PlainConversion {
  release: NewObject;
  /** A Secret with the values, if there are any, and a ConfigMap with the chart, if no repository was given. */
  sources: (NewObject & { data?: Record<string, string>; binaryData?: Record<string, string> })[];
  warnings: string[];
}

/** What a ConfigMap can hold. */
const MAX_CHART = 2 ** 20;

/** The Release for a Helm release that no object drives. `key` is that of its storage. */
export async function convertPlain(
  session: Session,
  key: Required<Key>,
  options: PlainOptions,
): Promise<PlainConversion> {
  const { stored, newest } = await readDeployed(session, key);
  const chart = storedChartOf(stored);
  if (!chart) throw new Error(`The chart that ${describeRelease(key)} has stored cannot be read.`);
  const source = await chartSource(key, chart, stored, options);
  const [config] = readDocuments(stored.json.config ?? '', exactInteger);

  const build = (values: unknown): Omit<PlainConversion, 'warnings'> => {
    const metadata = { name: `${key.name}-values`, namespace: key.namespace };
    const text = `${formatData('yaml', values ?? {}, { blocks: true }).join('\n')}\n`;
    const data = { 'values.yaml': Buffer.from(text).toString('base64') };
    const hasValues = isValues(values) && Object.keys(values).length > 0;
    const isApart = typeof stored.namespace === 'string' && stored.namespace !== key.namespace;
    const spec = {
      chart: source.chart,
      ...(isApart && { targetNamespace: stored.namespace }),
      ...(options.serviceAccount && { serviceAccountName: options.serviceAccount }),
      adopt: true,
      // Nothing tells which of the values are secret.
      ...(hasValues && { valuesFrom: [{ kind: 'Secret', name: metadata.name }] }),
    };
    return {
      release: { apiVersion: Releases.apiVersion, kind: Releases.kind, metadata: key, spec },
      sources: [...source.objects, ...(hasValues ? [{ apiVersion: 'v1', kind: 'Secret', metadata, data }] : [])],
    };
  };

  const mayDiffer = withExactIntegers(config, () => true).paths.length > 0;
  const rendered = mayDiffer ? await render(session.client, build(config), stored, options) : '';
  const isMisprinted = (integer: number | bigint): boolean =>
    rendered.includes(formatFloat(Number(integer))) && !textOf(stored).includes(formatFloat(Number(integer)));
  const { values, paths } = withExactIntegers(config, isMisprinted);
  const asText = `These integers are now text, which templates print the same, but toYaml quotes: ${listSome(paths)}.`;
  const older = `Revision ${newest.number} is ${newest.status}. The Release has the chart and the values of revision ${stored.version}.`;
  const warnings = [
    ...source.warnings,
    ...(newest.status === 'deployed' ? [] : [older]),
    ...(paths.length > 0 ? [asText] : []),
  ];
  return { ...build(values), warnings };
}

async function readDeployed(
  session: Session,
  key: Required<Key>,
): Promise<{ stored: StoredRelease; newest: Revision }> {
  const { client, run } = session;
  const subject = describeRelease(key);
  const driver = (await listVisible(session, HelmReleases)).find((each) => {
    const { name, storageNamespace, targetNamespace } = locationOf(each);
    return !each.spec.kubeConfig && name === key.name && [storageNamespace, targetNamespace].includes(key.namespace);
  });
  if (driver) {
    const command = run.belay('migrate', ...named(driver.metadata));
    throw new Error(`HelmRelease ${formatKey(driver.metadata)} drives ${subject}. Give its name: ${command}`);
  }
  const owner = (await listVisible(session, Releases)).find(
    (each) => !each.spec.kubeConfig && formatKey(storageOf(each)) === formatKey(key),
  );
  if (owner) throw new Error(`${subject} has a Release already: ${formatKey(owner.metadata)}.`);

  const history = await readHistory(client, key);
  const newest = history.at(-1);
  if (!newest || hasNoRelease(history)) {
    if (!hasNoRelease((await ifReadable(readConfigMapRevisions(client, key))) ?? []))
      throw new Error(
        `${subject} is stored in ConfigMaps, which this cannot read. Write its Release yourself: with adopt: true, it moves the history.`,
      );
    throw new Error(`Namespace ${key.namespace} has neither a HelmRelease nor a Helm release ${key.name}.`);
  }
  const revision = history.findLast(({ status }) => status === 'deployed') ?? newest;
  const stored = await readRelease(client, revision);
  if (!stored) throw new Error(`${subject} cannot be decoded. See: ${run.belay('doctor', '-n', key.namespace)}`);
  return { stored, newest };
}

async function chartSource(
  key: Required<Key>,
  chart: StoredChart,
  stored: StoredRelease,
  { repo, repoSecret, plainHttp }: PlainOptions,
): Promise<{ chart: object; objects: PlainConversion['sources']; warnings: string[] }> {
  const { name, version } = chart.metadata;
  if (repo) {
    const access = { ...(repoSecret && { secretRef: { name: repoSecret } }), ...(plainHttp && { plainHttp }) };
    return { chart: { repository: repo, name, version, ...access }, objects: [], warnings: [] };
  }
  const unknown = `Helm does not store where the chart ${name} ${version} came from`;
  const advice = 'Give its repository with --repo URL.';
  const subcharts = subchartsOf(chart, stored);
  if (subcharts.length > 0) throw new Error(`${unknown}, nor its subcharts (${listSome(subcharts)}). ${advice}`);
  const archive = await packStoredChart(chart);
  if (archive.length > MAX_CHART) throw new Error(`${unknown}, and it is too large for a ConfigMap. ${advice}`);

  const metadata = { name: `${key.name}-chart`, namespace: key.namespace };
  return {
    chart: { configMapRef: { name: metadata.name } },
    objects: [
      { apiVersion: 'v1', kind: 'ConfigMap', metadata, binaryData: { 'chart.tgz': archive.toString('base64') } },
    ],
    warnings: [`${unknown}, so its stored copy goes into a ConfigMap. For later versions, add --repo URL.`],
  };
}

/** What the Release would render. It is empty if that fails: the plan says why. */
async function render(
  client: Client,
  { release: given, sources }: Omit<PlainConversion, 'warnings'>,
  { version }: StoredRelease,
  { belayNamespace }: PlainOptions,
): Promise<string> {
  const get: Client['get'] = async (kind, key, call) => {
    const source = sources.find((each) => each.kind === kind.kind && each.metadata.name === key.name);
    return source ? kind.schema.parse(withServerFields(source)) : client.get(kind, key, call);
  };
  const renderer = new Renderer({ get }, await readTenancy(client, belayNamespace), relayThrough(client));
  const release = asStored(given);
  const { inputs } = await renderer.resolve(release, { record: undefined, history: [], storage: undefined });
  if (!inputs) return '';
  const { chart, values } = await renderer.open(inputs);
  const target = renderer.targetOf(release, await client.connection.toKubeconfig({}));
  const helm = await renderer.helm();
  const result = await helm.render(target, { chart, values, mode: 'upgrade', revision: version + 1 });
  return result.ok ? textOf(result.release) : '';
}

function textOf({ manifest, hooks }: StoredRelease): string {
  return [manifest, ...hooks.map((hook) => hook.manifest)].join('\n');
}
