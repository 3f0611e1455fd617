import { chartObjectOf } from '@belay/engine';
import { exactInteger, readManifest, type HelmResult, type RenderRequest, type RevisionTexts } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { childOf, ValuesError } from '@belay/values';
import { maskOf, withSecretData, type Mask } from './mask';
import type { Variants } from './variants';

export type Render = (
  variant: Pick<RenderRequest, 'chart' | 'values'>,
) => Promise<HelmResult<{ release: RevisionTexts }>>;

/** A document of a render, with what must not be shown of each of its objects. */
export interface MaskedDocument {
  text: string;
  /** Whether each variant renders the very same text, comments included. */
  isStable: boolean;
  objects: () => MaskedObject[];
}

export interface MaskedObject {
  body: unknown;
  mask: Mask | undefined;
}

/** What the variants render. One that is absent was not needed, and one that failed has no documents. */
export interface Probes {
  blind?: string[];
  again?: string[];
  /** The chart does not render with other secrets, so every value counts as one. */
  hasFailed: boolean;
}

export const ALL_HIDDEN =
  'Every value is hidden: the chart does not render with other values from its Secrets or without lookup, so nothing tells which depend on them. --show-secrets shows all.';

/** Renders the variants. `real` can still be under way. */
export async function probe(
  variants: Variants,
  render: Render,
  real: ReturnType<Render>,
  showSecrets: boolean,
): Promise<Probes> {
  const run = async (variant: Variants['blind']): Promise<string[] | 'failed' | undefined> => {
    const result = variant && (await render(await variant()));
    return result && (result.ok ? documentsOf(result.release) : 'failed');
  };
  const blind = showSecrets ? undefined : await run(variants.blind);
  if (blind === 'failed') return { blind: [], hasFailed: true };
  if (blind) {
    const rendered = await real;
    // Whatever is random would have differed here too.
    if (!rendered.ok || documentsOf(rendered.release).join('') === blind.join('')) return { blind, hasFailed: false };
  }
  const again = await run(variants.again);
  return { blind, again: again === 'failed' ? undefined : again, hasFailed: false };
}

function documentsOf({ manifest, hooks }: RevisionTexts): string[] {
  const texts = [manifest, ...hooks.map((hook) => `---\n# Source: ${String(hook.path)}\n${hook.manifest}\n`)];
  return texts.flatMap((text) => text.split(/(?<=\n)(?=---(?:\s|$))/)).filter((text) => text.trim() !== '');
}

/** `prepare` turns each object, of the render and of its variants, into the form that is going to be shown. */
export function maskDocuments(
  rendered: RevisionTexts,
  { blind, again }: Probes,
  { showSecrets, prepare = (body) => body }: { showSecrets: boolean; prepare?: (body: unknown) => unknown },
): MaskedDocument[] {
  const real = documentsOf(rendered);
  const objectsIn = (text: string): unknown[] => {
    try {
      return readManifest(text, exactInteger).map(prepare);
    } catch (error) {
      if (error instanceof ValuesError) return [];
      throw error;
    }
  };
  const [inBlind, inAgain] = [counterpartsIn(real, blind, objectsIn), counterpartsIn(real, again, objectsIn)];
  return real.map((text) => ({
    text,
    isStable: inBlind.has(text) && inAgain.has(text),
    objects: () =>
      objectsIn(text).map((body) => {
        const mask = maskOf(body, inBlind.of(text, body), inAgain.of(text, body));
        return { body, mask: isSecret(body) && !showSecrets ? withSecretData(body, mask) : mask };
      }),
  }));
}

/** Finds the mask of each object as the engine has it. Only the documents that need one are parsed again. */
export function masksOf(
  rendered: RevisionTexts,
  probes: Probes,
  { showSecrets, release }: { showSecrets: boolean; release: { namespace: string; name: string } },
): (ref: ObjectRef) => Mask | undefined {
  const documents = maskDocuments(rendered, probes, { showSecrets, prepare: (body) => chartObjectOf(body, release) });
  const objects = documents
    .filter(({ text, isStable }) => !isStable || text.includes('Secret'))
    .flatMap((document) => document.objects());
  return ({ apiVersion, kind, namespace, name }) =>
    objects.findLast(({ body }) => {
      const own = headOf(body);
      const isThere = !namespace || (own.namespace || release.namespace) === namespace;
      return own.apiVersion === apiVersion && own.kind === kind && (own.name ?? '') === name && isThere;
    })?.mask;
}

export function isSecret(object: unknown): boolean {
  return childOf(object, 'kind') === 'Secret' && childOf(object, 'apiVersion') === 'v1';
}

function headOf(body: unknown): Record<keyof ObjectRef, unknown> {
  const metadata = childOf(body, 'metadata');
  const [namespace, name] = [childOf(metadata, 'namespace'), childOf(metadata, 'name')];
  return { apiVersion: childOf(body, 'apiVersion'), kind: childOf(body, 'kind'), namespace, name };
}

function counterpartsIn(
  real: readonly string[],
  variant: readonly string[] | undefined,
  objectsIn: (text: string) => unknown[],
): { has(text: string): boolean; of(text: string, body: unknown): unknown } {
  const [own, texts] = [new Set(real), new Set(variant ?? real)];
  const idOf = (body: unknown): string => JSON.stringify(headOf(body));
  const others = [...texts].filter((text) => !own.has(text)).flatMap(objectsIn);
  const byId = new Map(others.map((body) => [idOf(body), body]));
  const ids = new Set(
    real
      .filter((text) => !texts.has(text))
      .flatMap(objectsIn)
      .map(idOf),
  );
  const renamed = others.filter((body) => !ids.has(idOf(body)));
  return {
    has: (text) => texts.has(text),
    of(text, body) {
      if (texts.has(text)) return body;
      const { apiVersion, kind, namespace, name } = headOf(body);
      // With no object of its kind in its place, it is there only on some condition, and its name is no secret.
      const named = { apiVersion, kind, metadata: { namespace, name } };
      return byId.get(idOf(body)) ?? renamed.find((other) => headOf(other).kind === kind) ?? named;
    },
  };
}
