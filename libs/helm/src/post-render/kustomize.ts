import { readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { messageOf } from '@belay/k8s';
import { isBlank } from '../objects/manifest';
import { launch } from '../runner/process';
import { findExecutable } from '../runner/program';
import { Scratch, ScratchError } from '../runner/scratch';
import { encodeValues } from '../runner/values';

/** The only fields of a kustomization that users write. None of them can name a file or a URL. */
export interface PostRenderer {
  kustomize: {
    patches?: { patch: string; target?: Record<string, string | undefined> }[];
    images?: { name: string; newName?: string; newTag?: string; digest?: string }[];
  };
}

interface Kustomize {
  argv: readonly [string, ...string[]];
}

interface Run {
  kustomize: Kustomize;
  memory?: number;
  signal: AbortSignal;
}

export class KustomizeOutOfMemory extends Error {}

/** Matches the text that kustomize wraps around an error, which is about a file that users never see. */
const WRAPPING = /^error: (?:accumulating resources: .*?'rendered\.yaml': )?|': must build at directory: .*/gi;

/** Finds the program that BELAY_KUSTOMIZE names, else kustomize, else kubectl, which has it built in. */
export async function locateKustomize(binary: string | undefined): Promise<Kustomize> {
  for (const name of binary === undefined ? ['kustomize', 'kubectl'] : [binary]) {
    const path = await findExecutable(name);
    if (path) return { argv: [path, basename(path).startsWith('kubectl') ? 'kustomize' : 'build'] };
  }
  const cause = binary === undefined ? 'neither kustomize nor kubectl is on PATH' : `"${binary}" is not an executable`;
  throw new Error(`postRenderers need kustomize, and ${cause}. Set BELAY_KUSTOMIZE to kustomize 5 or to kubectl`);
}

/** Runs each post-renderer on the output of the one before. */
export async function kustomizeAll(manifest: string, renderers: readonly PostRenderer[], run: Run): Promise<string> {
  let objects = manifest;
  for (const [index, renderer] of renderers.entries()) {
    if (isBlank(objects)) break;
    objects = await build(objects, renderer, run).catch((cause: unknown) => {
      if (cause instanceof KustomizeOutOfMemory || cause instanceof ScratchError) throw cause;
      throw new Error(`postRenderers[${index}] cannot be applied: ${messageOf(cause)}`, { cause });
    });
  }
  return objects;
}

function build(
  objects: string,
  { kustomize: { patches = [], images = [] } }: PostRenderer,
  { kustomize, memory, signal }: Run,
): Promise<string> {
  const kustomization = {
    resources: ['rendered.yaml'],
    // The objects are applied in the order of the manifest.
    sortOptions: { order: 'fifo' },
    patches: patches.map(({ patch, target }) => ({ patch, target })),
    images,
  };
  return Scratch.use(async (scratch) => {
    const result = join(scratch.dir, 'result.yaml');
    await writeFile(join(scratch.dir, 'rendered.yaml'), objects);
    await writeFile(join(scratch.dir, 'kustomization.yaml'), encodeValues(kustomization));
    const argv = [...kustomize.argv, scratch.dir, `--output=${result}`] as const;
    const { status, stderr, limit } = await launch({ argv, scratch, signal, memory });
    if (status === 0) return readFile(result, 'utf8');
    if (limit === 'memory' && status !== 1) throw new KustomizeOutOfMemory();
    if (typeof status === 'string') throw new Error(`kustomize ended with ${status}`);
    throw new Error(scratch.withoutPaths(stderr).replace(WRAPPING, ''));
  });
}
