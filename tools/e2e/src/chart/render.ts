import { fileURLToPath } from 'node:url';
import { templateChart } from '@belay/helm';
import { ensurePrograms } from '@belay/programs';
import { loadAll } from 'js-yaml';
import type { HelmVersion, TestManifest } from '../harness';

export const ROOT = fileURLToPath(new URL('../../../..', import.meta.url));
export const CHART = `${ROOT}deploy/chart`;
export const IMAGE = 'registry.example.com/belay';

export interface RenderFlags {
  helm?: HelmVersion;
  chart?: string;
  flags?: string[];
}

/** `helm template`, with no cluster. Values may be YAML text. Rejects with helm's message. */
export async function render(
  values: object | string = {},
  { helm = 4, chart = CHART, flags = ['--set', `image.repository=${IMAGE}`] }: RenderFlags = {},
): Promise<TestManifest[]> {
  const programs = await ensurePrograms([`helm${helm}` as const]);
  const yaml = await templateChart(
    { chartDir: chart, helm: programs[`helm${helm}`], namespace: 'ops' },
    { flags: ['--values=-', ...flags], input: typeof values === 'string' ? values : JSON.stringify(values) },
  );
  return loadAll(yaml).filter(Boolean) as TestManifest[];
}

export function ofKind(objects: TestManifest[], kind: string): TestManifest[] {
  return objects.filter((object) => object.kind === kind);
}

export function find(objects: TestManifest[], kind: string, name: string): TestManifest | undefined {
  return ofKind(objects, kind).find(({ metadata }) => metadata.name === name);
}

interface WithPodTemplate {
  spec: { template: { spec: { containers: [{ env: Variable[] }] } } };
}

interface Variable {
  name: string;
  value?: string;
  valueFrom?: { secretKeyRef: { name: string; key: string } };
}

/** The variables of a workload's container, as the kubelet makes them. */
export function environmentOf(
  workload: unknown,
  secret = (name: string, key: string): string => `${name}/${key}`,
): Record<string, string> {
  const env: Record<string, string> = {};
  for (const { name, value = '', valueFrom } of (workload as WithPodTemplate).spec.template.spec.containers[0].env) {
    env[name] = valueFrom
      ? secret(valueFrom.secretKeyRef.name, valueFrom.secretKeyRef.key)
      : value.replace(/\$\((\w+)\)/g, (whole, earlier: string) => env[earlier] ?? whole);
  }
  return env;
}
