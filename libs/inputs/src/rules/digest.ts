import { hash } from '@belay/releases';

/**
 * What a revision was made from: the chart's content, the values and the post-renderers. Not the rendered output,
 * which may be random, and not the owner or a timeout, which change nothing that is deployed.
 *
 * Users' revisions carry it in a label, so a change here would upgrade every release there is. A new input
 * must leave the digest alone wherever that input is not used.
 */
export function inputDigest(
  chartDigest: string,
  values: Record<string, unknown>,
  {
    postRenderers = [],
    postRenderHooks = false,
    commonMetadata,
  }: { postRenderers?: readonly object[]; postRenderHooks?: boolean; commonMetadata?: object } = {},
): string {
  const hooks = postRenderHooks && { postRenderHooks };
  const postRendering = postRenderers.length > 0 && { postRenderers, ...hooks };
  return hash({ chart: chartDigest, values, ...postRendering, ...(commonMetadata && { commonMetadata, ...hooks }) });
}
