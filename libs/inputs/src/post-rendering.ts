import type { Release } from '@belay/api';
import { NAME_LABEL, NAMESPACE_LABEL } from '@belay/flux';

export type PostRendering = Pick<Release['spec'], 'postRenderers' | 'postRenderHooks' | 'commonMetadata'>;

/** What is done to a Release's objects once helm has rendered them. As with Flux, the origin labels come last. */
export function postRenderingOf({ metadata, spec }: Release): PostRendering {
  const { postRenderers, postRenderHooks, flux } = spec;
  const origin = flux?.originLabels && { [NAME_LABEL]: metadata.name, [NAMESPACE_LABEL]: metadata.namespace };
  const labels = { ...spec.commonMetadata?.labels, ...origin };
  const annotations = { ...spec.commonMetadata?.annotations };
  const isUsed = Object.keys({ ...labels, ...annotations }).length > 0;
  return { postRenderers, postRenderHooks, ...(isUsed && { commonMetadata: { labels, annotations } }) };
}
