import type { Range } from './range';
import { compareVersions, parseVersion, type SemanticVersion } from './version';

const naturally = new Intl.Collator('en', { numeric: true });

/** The versions of one chart that a source offers. */
export class PublishedVersions<T extends { version: string }> {
  readonly #items: readonly T[];
  // The result for each range is cached, because hundreds of Releases may resolve the same one among thousands of
  // versions.
  #answers: Map<string, T | undefined> | undefined;

  constructor(items: readonly T[]) {
    this.#items = items;
  }

  /** The version spelled exactly as the range is, else the newest within it. */
  best(range: Range): T | undefined {
    if (this.#answers?.has(range.text)) return this.#answers.get(range.text);
    const exact = this.#items.find(({ version }) => version === range.text);
    const best = exact ?? this.#newest((version) => range.includes(version))?.item;
    // The answers must stay small beside the versions, which alone are counted against the cache's size.
    const room = Math.floor(this.#items.length / 50);
    if (room > 0 && (!this.#answers || this.#answers.size >= room)) this.#answers = new Map();
    this.#answers?.set(range.text, best);
    return best;
  }

  where(isWanted: (item: T) => boolean): PublishedVersions<T> {
    return new PublishedVersions(this.#items.filter(isWanted));
  }

  /** For the error about a range that matched nothing. It gives only numbers, since a server wrote the rest. */
  hint(): string {
    const release = this.#newest(({ prerelease }) => prerelease.length === 0);
    if (release) return `The newest is ${release.version.numbers.join('.')}.`;
    const prerelease = this.#newest(() => true);
    return prerelease
      ? `It has only pre-releases, the newest of ${prerelease.version.numbers.join('.')}. A range such as ">=0.0.0-0" includes them.`
      : 'It has no valid version.';
  }

  #newest(isWanted: (version: SemanticVersion) => boolean): { item: T; version: SemanticVersion } | undefined {
    let newest: { item: T; version: SemanticVersion } | undefined;
    for (const item of this.#items) {
      const version = parseVersion(item.version);
      if (!version || !isWanted(version)) continue;
      // Builds of one version tie. The listing's order must not decide, or reordering it would cause an upgrade.
      const order = newest
        ? compareVersions(version, newest.version) || compareText(item.version, newest.item.version)
        : 1;
      if (order > 0) newest = { item, version };
    }
    return newest;
  }
}

/** Compares two versions in the order by which the newest in a range is chosen. */
export function isOlder(version: string, than: string): boolean {
  const [a, b] = [parseVersion(version), parseVersion(than)];
  if (!a || !b) return false;
  const buildOf = (text: string): string => text.split('+')[1] ?? '';
  return (compareVersions(a, b) || naturally.compare(buildOf(version), buildOf(than))) < 0;
}

/** Puts `+10` after `+9`. */
function compareText(a: string, b: string): number {
  return naturally.compare(a, b) || (a > b ? 1 : -1);
}
