import { convertPatch, inlinePatchesIn, type FileConversion, type Note } from '@belay/flux';
import { listSome } from '@belay/releases';
import { formatData, note, warn } from '../../terminal/output';
import { reportOn } from '../print';
import { linesIn, type TextDocument } from './documents';

type Placed = FileConversion & { path: string; line: number };

/** Names each loss, and each note once with those that it is about. */
export function reportConversions(conversions: readonly Placed[]): void {
  const notes = new Map<string, { first: Note; names: Set<string> }>();
  for (const conversion of conversions) {
    const { path, line, release, losses } = conversion;
    reportOn(`${path}:${line}: HelmRelease ${release.metadata.name}`, { losses, notes: [] });
    for (const each of [...conversion.notes, ...notesOnKustomize(conversion)]) {
      const known = notes.get(each.message) ?? { first: each, names: new Set() };
      notes.set(each.message, known);
      known.names.add(release.metadata.name);
    }
  }
  for (const { first, names } of notes.values()) {
    // This note is of a change in behaviour, so no release that it is about goes unnamed.
    const most = first.type === 'InstallRetries' ? Infinity : undefined;
    reportOn(`HelmRelease ${listSome([...names], most)}`, { losses: [], notes: [first] });
  }
}

/** A commit that only replaces a HelmRelease has Flux prune it, and so uninstall the release. */
export function warnOfPruning(conversions: readonly FileConversion[]): void {
  const namesOf = (some: FileConversion[]): string[] => [...new Set(some.map(({ release }) => release.metadata.name))];
  const suspended = namesOf(conversions.filter(({ release }) => release.spec.suspend === true));
  const active = namesOf(conversions.filter(({ isPatch, release }) => !isPatch && release.spec.suspend !== true));
  if (active.length > 0)
    warn(
      `Flux uninstalls a HelmRelease that is removed, unless it is suspended. Before you commit this, have a commit applied that sets spec.suspend: true on HelmRelease ${listSome(active)}.`,
    );
  if (suspended.length > 0)
    warn(
      `Release ${listSome(suspended)} is suspended, as its HelmRelease is, and deploys nothing. If that was for the move, remove spec.suspend from the Release.`,
    );
}

function notesOnKustomize({ release, sources, isPatch }: Placed): Note[] {
  if (isPatch || sources.every(({ metadata }) => metadata.namespace === release.metadata.namespace)) return [];
  const message =
    "The HelmChart must stay in its source's namespace, under a name of its own there. A kustomization that sets namespace would move it: apply it from another.";
  return [{ type: 'SourceNamespace', field: 'spec.chart', message }];
}

/** A patch's target, a health check or an alert that names the kind no longer finds what has been converted. */
export function warnOfMentions(path: string, documents: readonly TextDocument[]): void {
  const lines = documents.flatMap(({ text, line }) =>
    [...text.matchAll(/^[^#\n]*\bkind["']?: *["']?HelmRelease\b/gm)].map(
      ({ index }) => line + linesIn(text.slice(0, index)),
    ),
  );
  if (lines.length > 0)
    warn(
      `${path}:${lines.join(',')}: This names the kind HelmRelease, and does not apply to a Release. Change it to Release, of belay.dev, with the fields of any patch.`,
    );
  for (const { patch } of documents.flatMap(({ value }) => inlinePatchesIn(value))) {
    const { values: _, ...spec } = convertPatch(patch, undefined, []).release.spec;
    const text = formatData('json', spec, { stream: true }).join('');
    if (text !== '{}')
      note(
        { text: 'note: ', tone: 'faint' },
        `${path}: For a Release with no other settings, the spec of its patch is ${text}`,
      );
  }
}
