import type { Key } from '@belay/k8s';
import * as z from 'zod';
import { readManifest } from '../objects/items';
import { splitDocuments } from '../objects/manifest';
import { parseRelease, type RevisionTexts, type StoredRelease } from '../storage/release';
import type { NextRevision } from './commands';
import type { Scratch } from './scratch';

const hookSchema = z.object({ metadata: z.object({ annotations: z.object({ 'helm.sh/hook': z.string() }) }) });

/**
 * The environment of a dry run. Over a stub history in its memory driver, helm reads no storage and checks no object,
 * while `lookup` and the capabilities stay live.
 */
export async function stubHistory(
  { mode, revision, firstDeployed }: NextRevision,
  release: Key,
  scratch: Pick<Scratch, 'offer'>,
): Promise<NodeJS.ProcessEnv> {
  const info = { status: 'deployed', first_deployed: firstDeployed };
  const stub = { name: release.name, namespace: release.namespace, version: revision - 1, info, apply_method: 'ssa' };
  const history = await scratch.offer('history.yaml', JSON.stringify(mode === 'install' ? [] : [stub]));
  return { HELM_DRIVER: 'memory', HELM_MEMORY_DRIVER_DATA: history };
}

/** An install is printed as revision 1 over any history, and Helm 3 does not say how it would apply. */
export function renderedRelease(output: string, { revision }: NextRevision): StoredRelease {
  return { ...parseRelease(output), version: revision, apply_method: 'ssa' };
}

/** Takes the output of `helm template` apart as a revision has it, in which a hook is no part of the manifest. */
export function templatedRelease(output: string): RevisionTexts {
  const release: RevisionTexts = { manifest: '', hooks: [] };
  for (const document of splitDocuments(output)) {
    const [head = '', path] = /^---\n# Source: (.*)\n/.exec(document) ?? [];
    if (!/^[^#\n]*helm\.sh\/hook["']?:/m.test(document) || !isHook(document)) release.manifest += document;
    else release.hooks.push({ name: '', events: [], path, manifest: document.slice(head.length).replace(/\n$/, '') });
  }
  return release;
}

function isHook(document: string): boolean {
  return readManifest(document).some((object) => hookSchema.safeParse(object).success);
}
