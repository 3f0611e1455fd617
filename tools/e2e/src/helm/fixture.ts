import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Helm, readHistory, type History, type HelmTarget } from '@belay/helm';
import { Client, Connection, silentLog, type Key } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import type { ControlPlane } from '@belay/sandbox';
import { execa } from 'execa';
import { eventually, startProxy, type ApiProxy } from '../harness';
import { packageChart } from '../harness/charts';
import { borrowControlPlane } from '../harness/shared-plane';

export const VERSIONS = ['helm3', 'helm4'] as const;
export type Version = (typeof VERSIONS)[number];

export async function packChart(files: Record<string, string>): Promise<Buffer> {
  return (await packageChart({ name: 'demo', version: '1.2.3', files })).archive;
}

export function configMap(name: string, metadata = '', data = '{}'): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}, ${metadata}}\ndata: ${data}\n`;
}

/** With no nodes, it runs until its status is patched. */
export function job(name: string, metadata = ''): string {
  const pod = '{restartPolicy: Never, containers: [{name: main, image: none}]}';
  return `apiVersion: batch/v1\nkind: Job\nmetadata: {name: ${name}, ${metadata}}\nspec: {template: {spec: ${pod}}}\n`;
}

export function deployment(name: string, spec = ''): string {
  const template = '{metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: none}]}}';
  const whole = `{selector: {matchLabels: {app: a}}, template: ${template}, ${spec}}`;
  return `apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: ${name}}\nspec: ${whole}\n`;
}

/** Defines the namespaced kind Widget in `group`, served in `version` alone. */
export function widgetCrd(group: string, { version = 'v1', metadata = '' } = {}): string {
  const schema = '{type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}';
  const versions = ['v1', 'v2'].map(
    (name) =>
      `{name: ${name}, served: ${name === version}, storage: ${name === 'v1'}, schema: {openAPIV3Schema: ${schema}}}`,
  );
  return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.${group}, ${metadata}}
spec: {group: ${group}, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [${versions.join()}]}
`;
}

export function hook(event: string): string {
  return `annotations: {helm.sh/hook: ${event}}`;
}

export interface HelmFixture {
  plane: ControlPlane;
  client: Client;
  /** `client` goes through it. Helm and kubectl do not. */
  proxy: ApiProxy;
  programs: Record<Version, string>;
  helm: Record<Version, Helm>;
  /** The release `web` in a new namespace. */
  newRelease(): Promise<TestRelease>;
  stop(): Promise<void>;
}

interface HelmRun {
  mode?: 'install' | 'upgrade';
  /** Of another release in the same namespace. */
  name?: string;
  flags?: string[];
  /** Kills helm. */
  signal?: AbortSignal;
}

export interface TestRelease {
  key: Required<Key>;
  target: HelmTarget & { release: Required<Key> };
  /** Runs helm in its namespace, as a person would. Rejects if that fails. */
  runHelm(version: Version, args: string[], signal?: AbortSignal): Promise<void>;
  deployWithHelm(version: Version, files: Record<string, string>, run?: HelmRun): Promise<void>;
  /** Creates `widgetCrd(group)`, and waits until its kind is served. */
  serveWidgets(group: string): Promise<void>;
  history(): Promise<History>;
  statuses(): Promise<string[]>;
  /** Runs in its namespace and returns the output. */
  kubectl(args: string[], input?: string): Promise<string>;
}

/** A control plane with no apps, and both versions of Helm. Nothing marks workloads ready. */
export async function startHelmFixture(): Promise<HelmFixture> {
  const programs = await ensurePrograms([...VERSIONS, 'kubectl']);
  const plane = await borrowControlPlane();
  const { dir } = plane;
  const proxy = await startProxy(plane);
  const client = new Client(Connection.load({ kubeconfig: proxy.kubeconfig }), { fieldManager: 'test' });
  const open = (binary: string): Promise<Helm> => Helm.open({ binary, log: silentLog });
  const helm = { helm3: await open(programs.helm3), helm4: await open(programs.helm4) };
  const kubeconfig = readFileSync(plane.kubeconfig, 'utf8');
  let count = 0;

  async function newRelease(): Promise<TestRelease> {
    const key = { namespace: `space-${++count}`, name: 'web' };
    const target = { release: key, kubeconfig, signal: new AbortController().signal };
    const where = [`--kubeconfig=${plane.kubeconfig}`, `--namespace=${key.namespace}`];
    const kubectl: TestRelease['kubectl'] = async (args, input = '') =>
      (await execa(programs.kubectl, [...where, `--cache-dir=${dir}/kubectl`, ...args], { input })).stdout;
    const runHelm: TestRelease['runHelm'] = async (version, args, cancelSignal) => {
      const env = { HOME: join(dir, key.namespace) };
      await execa(programs[version], [...args, ...where], {
        env,
        extendEnv: false,
        cancelSignal,
        killSignal: 'SIGKILL',
      });
    };
    await kubectl(['create', 'namespace', key.namespace]);
    return {
      key,
      target,
      kubectl,
      runHelm,
      async deployWithHelm(version, files, { mode = 'install', name = key.name, flags = [], signal } = {}) {
        const chart = join(dir, `${key.namespace}.tgz`);
        writeFileSync(chart, await packChart(files));
        await runHelm(version, [mode, name, chart, '--disable-openapi-validation', ...flags], signal);
      },
      async serveWidgets(group) {
        await kubectl(['apply', '-f-'], widgetCrd(group));
        await eventually(async () => (await kubectl(['api-versions'])).includes(group));
      },
      history: () => readHistory(client, key),
      statuses: async () => (await readHistory(client, key)).map(({ status }) => status),
    };
  }

  async function stop(): Promise<void> {
    client.connection.close();
    await proxy.stop();
    await plane.stop();
  }

  return { plane, client, proxy, programs, helm, newRelease, stop };
}
