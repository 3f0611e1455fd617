import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { stringify } from 'yaml';

/** Contents by path from the chart's root. */
export type ChartFiles = Record<string, string | Buffer>;

export interface PackagedChart {
  name: string;
  version: string;
  archive: Buffer;
}

export interface TestChartOptions {
  /** `app` by default. */
  name?: string;
  /** `1.0.0` by default. */
  version?: string;
  /** Added to the chart's own files, or in their place. */
  files?: ChartFiles;
}

/** Packages these files as `helm package` would, with a Chart.yaml unless there is one among them. */
export async function packageChart({
  name = 'app',
  version = '1.0.0',
  files,
}: TestChartOptions): Promise<PackagedChart> {
  const all = { 'Chart.yaml': stringify({ apiVersion: 'v2', name, version, appVersion: version }), ...files };
  const tar = pack();
  for (const [path, content] of Object.entries(all))
    tar.entry({ name: `${name}/${path}`, mtime: new Date(0) }, content);
  tar.finalize();
  return { name, version, archive: gzipSync(await buffer(tar)) };
}

const CONFIG_MAP = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  values: {{ toJson .Values | quote }}
  chartVersion: {{ .Chart.Version | quote }}
`;

const OBJECTS = `{{- range .Values.objects }}
---
{{ toYaml . }}
{{- end }}
`;

const hookJob = (event: string): string => `apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-${event}
  annotations:
    helm.sh/hook: ${event}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{ name: hook, image: hook }]
`;

/**
 * The standard small chart: a ConfigMap named after the release, whose `values` key has the values as JSON;
 * each object in the value `objects`; and for each of `hooks`, such as `pre-upgrade`, a Job `<release>-<hook>`.
 */
export function testChart({
  hooks = [],
  defaults = {},
  files,
  ...chart
}: TestChartOptions & { hooks?: string[]; defaults?: object } = {}): Promise<PackagedChart> {
  return packageChart({
    ...chart,
    files: {
      'values.yaml': stringify(defaults, { version: '1.1' }),
      'templates/configmap.yaml': CONFIG_MAP,
      'templates/objects.yaml': OBJECTS,
      ...Object.fromEntries(hooks.map((event) => [`templates/${event}.yaml`, hookJob(event)])),
      ...files,
    },
  });
}

/** The files of an unpacked chart, but for its Chart.yaml. */
export function readChartFolder(dir: string): ChartFiles {
  const paths = readdirSync(dir, { recursive: true, encoding: 'utf8' });
  const files = paths.filter((path) => path !== 'Chart.yaml' && statSync(join(dir, path)).isFile());
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(dir, path))]));
}
