import { quote } from '../error';
import type { Range } from './range';
import { compareVersions, parseVersion, type SemanticVersion } from './version';

const naturally = new Intl.Collator('en', { numeric: true });

/** The versions of one chart that a source offers. */
export class PublishedVersions<T extends { version: string }> {
  readonly #items: readonly T[];
  // The result for each range is cached, because hundreds of Releases may resolve the same one among thousands of
  // versions.
  readonly #answers = new Map<string, T | undefined>();

  constructor(items: readonly T[]) {
    this.#items = items;
  }

  /** The version spelled exactly as the range is, else the newest within it. */
  best(range: Range): T | undefined {
    if (!this.#answers.has(range.text)) {
      const exact = this.#items.find(({ version }) => version === range.text);
      this.#answers.set(range.text, exact ?? this.#newest((version) => range.includes(version)));
    }
    return this.#answers.get(range.text);
  }

  /** Names the newest version, for the error about a range that matched nothing. */
  hint(): string {
    const release = this.#newest(({ prerelease }) => prerelease.length === 0);
    if (release) return `The newest is ${quote(release.version)}.`;
    const prerelease = this.#newest(() => true);
    return prerelease ? `It has only pre-releases, such as ${quote(prerelease.version)}.` : 'It has no valid version.';
  }

  #newest(isWanted: (version: SemanticVersion) => boolean): T | undefined {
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
    return newest?.item;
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
