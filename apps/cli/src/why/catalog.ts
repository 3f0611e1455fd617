import { CatalogEntries, crdName, INSTANCE_LABEL } from '@belay/api';
import { linkOf } from '@belay/releases';
import { named } from '../command-lines';
import { suggestion, type Suggestion, type Detail } from './explanation';
import type { ReleaseView } from './release-view';

// The catalog writes the spec of its Releases, and makes one again that is deleted. So advice aims at the instance.

export function catalogDetails({ release }: ReleaseView): Detail[] {
  const entry = release.spec.chart.catalogRef?.name;
  const link = linkOf(release);
  const isMissing = release.metadata.labels?.[INSTANCE_LABEL.missing] !== undefined;
  const parts = [
    entry && `chart of CatalogEntry ${entry}`,
    link && `made for ${link.kind}.${link.group} ${link.name}${isMissing ? ', which is gone' : ''}`,
  ].filter(Boolean);
  return parts.length > 0 ? [{ label: 'Catalog', text: parts.join(', ') }] : [];
}

/** A kubectl command on the Release's instance, if it has one that still drives it. */
export function onInstance({ release, run, summary }: ReleaseView, verb: string): string | undefined {
  const link = linkOf(release);
  if (!link || summary.deleting || release.metadata.labels?.[INSTANCE_LABEL.missing]) return undefined;
  const { namespace } = release.metadata;
  return run.kubectl(verb, `${link.kind.toLowerCase()}.${link.group}`, ...named({ namespace, name: link.name }));
}

/** Returns no suggestion if the Release has no `catalogRef`. */
export function editEntry({ release, run }: ReleaseView, purpose: string): Suggestion[] {
  const entry = release.spec.chart.catalogRef?.name;
  return entry
    ? [suggestion(`${purpose}, as an administrator`, run.kubectl('edit', crdName(CatalogEntries), entry))]
    : [];
}
