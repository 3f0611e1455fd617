import type { Key } from '@belay/k8s';
import type { ValuesSource } from '@belay/values';
import type { PostRenderer } from '../post-render/kustomize';
import type { CommonMetadata } from '../post-render/release';
import { namespaceOf } from '../storage/history';
import type { Scratch } from './scratch';

export interface RenderOptions {
  /** A packaged chart. */
  chart: Buffer;
  values: readonly ValuesSource[];
}

/** What a revision is rendered as. */
export interface NextRevision {
  mode: 'install' | 'upgrade';
  revision: number;
  /** Of the release that is upgraded. */
  firstDeployed?: string;
}

/** What a Release asks of every render. */
export interface RenderSettings {
  postRenderers?: readonly PostRenderer[];
  commonMetadata?: CommonMetadata;
  postRenderHooks?: boolean;
  skipSchemaValidation?: boolean;
}

export interface RenderRequest extends RenderOptions, RenderSettings, NextRevision {
  /** Leaves out of the revision the values that came from Secrets, and notes that show one. */
  omitsSecrets?: boolean;
}

export interface TemplateRequest extends RenderOptions, RenderSettings {
  /** What templates see of a cluster, in place of helm's defaults. */
  kubeVersion?: string;
  apiVersions?: readonly string[];
}

/** `render` is a dry run, which prints the revision that a real run would store. `template` asks no cluster. */
export type HelmCommand =
  | ({ name: 'template'; skipsCrds?: boolean; isValidated?: boolean } & TemplateRequest)
  | ({ name: 'render'; isValidated?: boolean } & RenderRequest);

interface Context {
  release: Key;
  kubeconfig: string;
  scratch: Pick<Scratch, 'offer'>;
  values: { file: Buffer; binary: [path: string, bytes: Buffer][] };
}

/** Helm's default is 5 requests a second after the first 100. The API server has its own fairness. */
const RATE_LIMIT = ['--qps=100', '--burst-limit=300'];

/** The engine's dry runs validate each object, and fetching the schemas would be most of the cost of a run. */
const DRY_RUN = ['--dry-run=server', '--output=json', '--disable-openapi-validation'];

/** Without --reset-values, empty values mean the previous ones. */
const OF_MODE = { install: '--skip-crds', upgrade: '--reset-values' };

/** Helm's arguments. Users' text is only ever after `--` or `=`, and contents are in files. */
export async function argumentsFor(command: HelmCommand, context: Context): Promise<string[]> {
  const { release, kubeconfig, scratch } = context;
  return [
    ...(command.name === 'render' ? [command.mode, ...DRY_RUN, OF_MODE[command.mode]] : templateFlags(command)),
    ...(command.isValidated || command.skipSchemaValidation ? ['--skip-schema-validation'] : []),
    // The kubeconfig is passed as a flag, because helm silently ignores a missing file that KUBECONFIG names.
    `--kubeconfig=${await scratch.offer('kubeconfig', kubeconfig)}`,
    `--namespace=${namespaceOf(release)}`,
    ...RATE_LIMIT,
    ...(await valueFlags(context)),
    '--',
    release.name,
    await scratch.offer('chart.tgz', command.chart),
  ];
}

function templateFlags({ skipsCrds, kubeVersion, apiVersions = [] }: HelmCommand & { name: 'template' }): string[] {
  return [
    'template',
    ...(skipsCrds ? [] : ['--include-crds']),
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
  ];
}

async function valueFlags({ values, scratch }: Context): Promise<string[]> {
  const flags = [`--values=${await scratch.offer('values.yaml', values.file)}`];
  for (const [path, bytes] of values.binary) {
    flags.push(`--set-file=${path}=${await scratch.offer(`value-${flags.length}`, bytes)}`);
  }
  return flags;
}
