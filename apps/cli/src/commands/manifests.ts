import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { ensurePrograms } from '@belay/programs';
import { Option, type Command } from 'commander';
import { belayNamespaceFlag, notEmpty } from '../flags';
import { onInterrupt } from '../interrupt';
import { BELAY, examples } from '../invocation';
import { parseImage, type Image } from '../manifests/image';
import { renderChart, withChart, type ValuesFile } from '../manifests/render';
import { note, warn } from '../terminal/output';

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

const repeatable = (flags: string, description: string): Option =>
  new Option(flags, description).argParser((value, earlier: string[] = []) => [...earlier, notEmpty(value)]);

export function addManifests(program: Command): void {
  program
    .command('manifests')
    .summary('print the YAML that installs Belay')
    .description(
      "Print the YAML that installs Belay: its namespace, and its Helm chart's objects. It needs no cluster.",
    )
    .addOption(belayNamespaceFlag('-n, --namespace <name>'))
    .option('--image <reference>', 'the image that you built from deploy/Dockerfile and pushed', parseImage)
    .addOption(repeatable('-f, --values <path>', "a file of the chart's values, or - for stdin; later ones win"))
    .addOption(repeatable('--set <key=value>', 'a value, as for helm'))
    .addOption(repeatable('--set-string <key=value>', 'a value that stays a string'))
    .addOption(repeatable('--set-json <key=json>', 'a value in JSON'))
    .option('--no-create-namespace', 'leave the Namespace out')
    .option('--show-values', "print the chart's default values, with their comments, and nothing else")
    .addHelpText(
      'after',
      examples({
        'Install Belay': 'belay manifests --image registry.example.com/belay | kubectl apply -f -',
        'See what can be set': 'belay manifests --show-values',
        'With your own values': 'belay manifests -f values.yaml --set apps.deployer.replicas=3',
      }),
    )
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
    const helm = process.env.BELAY_HELM || (await ensurePrograms(['helm'], { onProgress: note, signal })).helm;
    objects = await renderChart({ helm, namespace, values, flags: helmFlags(options), signal });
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
