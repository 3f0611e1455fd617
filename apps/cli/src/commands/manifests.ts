import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { templateChart } from '@belay/helm';
import { messageOf } from '@belay/k8s';
import { writeChart } from '../chart';
import { collect, type BelayCommand } from '../command';
import { onInterrupt } from '../interrupt';
import { BELAY } from '../invocation';
import { parseImage, type Image } from '../manifests/image';
import { findHelm } from '../preview/renderer';
import { warn } from '../terminal/output';

/** No image is published. A registry on the node itself is one that nobody else can push to. */
const PLACEHOLDER = 'localhost/belay';
const INTERRUPTED = 130;

interface Options {
  namespace: string;
  createNamespace: boolean;
  image?: Image;
  values?: string[];
  set?: string[];
  setString?: string[];
  setJson?: string[];
  showValues?: boolean;
}

interface ValuesFile {
  /** The path that the user gave, for error messages. */
  name: string;
  text: string;
}

export function addManifests(program: BelayCommand): void {
  program
    .command('manifests')
    .summary('print the YAML that installs Belay')
    .description(
      "Print the YAML that installs Belay: its namespace, and its Helm chart's objects. It needs no cluster.",
    )
    .belayNamespaceFlag('-n, --namespace <name>')
    .option('--image <reference>', 'the image that you built from deploy/Dockerfile and pushed', parseImage)
    .option('-f, --values <path>', "a file of the chart's values, or - for stdin; later ones win", collect)
    .option('--set <key=value>', 'a value, as for helm', collect)
    .option('--set-string <key=value>', 'a value that stays a string', collect)
    .option('--set-json <key=json>', 'a value in JSON', collect)
    .option('--no-create-namespace', 'leave the Namespace out')
    .option('--show-values', "print the chart's default values, with their comments, and nothing else")
    .examples({
      'Install Belay': 'belay manifests --image registry.example.com/belay | kubectl apply -f -',
      'See what can be set': 'belay manifests --show-values',
      'With your own values': 'belay manifests -f values.yaml --set apps.deployer.replicas=3',
    })
    .action((options: Options) => (options.showValues ? showValues() : manifests(options)));
}

async function showValues(): Promise<void> {
  process.stdout.write(await withChart((chart) => readFile(join(chart, 'values.yaml'))));
}

async function manifests(options: Options): Promise<void> {
  const { namespace, createNamespace, image } = options;
  const values = [{ name: 'the defaults', text: `image: { repository: ${PLACEHOLDER} }` }];
  for (const path of options.values ?? []) values.push(await readValues(path));

  const signal = onInterrupt();
  let objects: string;
  try {
    objects = await renderChart(await findHelm(signal), values, options, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
    process.exitCode = INTERRUPTED;
    return;
  }

  // The Namespace comes first, so that one kubectl apply is enough. Its name is quoted, because YAML reads no as false.
  if (createNamespace)
    process.stdout.write(`---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: "${namespace}"\n`);
  process.stdout.write(objects);

  if (!image && objects.includes(`${PLACEHOLDER}:`))
    warn(`The image ${PLACEHOLDER} is a placeholder. Build and push one, and run: ${BELAY} manifests --image IMAGE`);
  if (objects.includes('# Source: belay/templates/nats/secret.yaml'))
    warn(
      'Each run makes a new NATS password, and applying a new one restarts every Pod. ' +
        'To keep one, or to commit this YAML, set nats.bundled.existingSecret.',
    );
}

function helmFlags({ image, set = [], setString = [], setJson = [] }: Options): string[] {
  const imageValues = Object.entries(image ?? {}).map(([key, value]) => `image.${key}=${value}`);
  return [
    ...setJson.map((value) => `--set-json=${value}`),
    ...set.map((value) => `--set=${value}`),
    ...[...setString, ...imageValues].map((value) => `--set-string=${value}`),
  ];
}

async function readValues(path: string): Promise<ValuesFile> {
  if (path === '-') return { name: 'stdin', text: await text(process.stdin) };
  try {
    return { name: path, text: await readFile(path, 'utf8') };
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    const cause = { ENOENT: 'there is no such file', EISDIR: 'it is a folder' }[code] ?? message;
    throw new Error(`Cannot read the values in ${path}: ${cause}.`, { cause: error });
  }
}

/** What `helm template` makes of Belay's chart. Its errors name the user's files, not the copies. */
function renderChart(helm: string, values: ValuesFile[], options: Options, signal: AbortSignal): Promise<string> {
  return withChart(async (chartDir, dir) => {
    // Helm gets copies of the files, because it cannot open a shell's <(...) and splits a path at commas.
    const files = values.map((file, index) => ({ ...file, path: join(dir, `values-${index}.yaml`) }));
    for (const { path, text } of files) await writeFile(path, text);
    const valuesFlags = files.map(({ path }) => `--values="${path.replaceAll('"', '""')}"`);
    const chart = { chartDir, helm, home: { HOME: dir }, namespace: options.namespace };
    try {
      return `${(await templateChart(chart, { flags: [...valuesFlags, ...helmFlags(options)], signal })).trimEnd()}\n`;
    } catch (error) {
      const message = files.reduce((text, { path, name }) => text.replaceAll(path, () => name), messageOf(error));
      throw new Error(withoutNoise(message), { cause: error });
    }
  });
}

async function withChart<T>(work: (chart: string, dir: string) => Promise<T>): Promise<T> {
  const dir = await mkdtemp(resolve(tmpdir(), 'belay-manifests-'));
  try {
    return await work(writeChart(dir), dir);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Removes helm's references to templates and schemas, which the user of `belay manifests` cannot look into. */
function withoutNoise(reason: string): string {
  return reason
    .replace(/^Error: (execution error at \(.*?\): )?/m, '')
    .replace(/values don't meet the specifications of the schema.*\nbelay:/, 'These values do not fit the chart:')
    .trim();
}
