// Follows the dependencies of a Release that waits, to those that wait for no other Release.
import { Releases, type Release } from '@belay/api';
import { formatKey, isForbidden, parseKey, type Client } from '@belay/k8s';
import { currentCause, dependenciesOf, sentence } from '@belay/releases';
import { named, type CommandLines } from '../command-lines';
import { hasCurrentStatus, summarizeRelease } from '../status/summary';
import { suggestion, type Suggestion } from './explanation';
import type { WhyFacts } from './facts';

type Found = Release | 'missing' | 'unreadable';

export interface Root {
  /** The keys from a direct dependency to this Release. */
  chain: string[];
  found: Found;
}

const MOST_READ = 500;
const MOST_SHOWN = 3;

export async function readDependencies(client: Client, release: Release): Promise<WhyFacts['dependencies']> {
  if (!isWaiting(release)) return undefined;
  const read = async (key: string): Promise<[string, Found]> => {
    try {
      return [key, (await client.get(Releases, parseKey(key))) ?? 'missing'];
    } catch (error) {
      if (isForbidden(error)) return [key, 'unreadable'];
      throw error;
    }
  };
  const all = new Map<string, Found>([[formatKey(release.metadata), release]]);
  // Iterating a Map also visits the entries added meanwhile.
  for (const found of all.values()) {
    if (typeof found === 'string' || all.size > MOST_READ) continue;
    const next = dependenciesOf(found).filter((key) => !all.has(key));
    for (const entry of await Promise.all(next.map(read))) all.set(...entry);
  }
  return all;
}

/** The nearest Releases that hold this one up for a cause of their own. A cycle has none, and its status says so. */
export function rootsOf({ release, dependencies }: WhyFacts): Root[] {
  if (!release || !dependencies) return [];
  const roots: Root[] = [];
  const visits = new Map([[formatKey(release.metadata), { chain: [] as string[], isBehindReady: false }]]);
  for (const [key, { chain, isBehindReady }] of visits) {
    const found = dependencies.get(key);
    if (!found) continue;
    const state = typeof found === 'string' ? found : summarizeRelease(found).state;
    const next = typeof found === 'string' ? [] : dependenciesOf(found);
    const isLink =
      typeof found !== 'string' && isWaiting(found) && next.some((each) => !isReady(dependencies.get(each)));
    if (chain.length > 0 && state !== 'ready' && !isLink) {
      // Behind a dependency that is Ready, only a rollout holds anything up.
      if (!isBehindReady || state === 'working') roots.push({ chain, found });
      continue;
    }
    for (const each of next.filter((each) => !visits.has(each)))
      visits.set(each, { chain: [...chain, each], isBehindReady: isBehindReady || state === 'ready' });
  }
  // The Release's own status names a direct dependency that is missing.
  return roots.filter(({ chain, found }) => found !== 'missing' || chain.length > 1).slice(0, MOST_SHOWN);
}

export function describeRoot({ chain, found }: Root): string {
  const subject = `Release ${chain.at(-1)}`;
  const way = chain.length > 1 ? `The chain ${chain.join(' -> ')} ends at ${subject}, which` : subject;
  if (found === 'missing') return `${way} does not exist.`;
  if (found === 'unreadable') return `${way} is one that you may not read.`;
  const { reason, message } = summarizeRelease(found);
  const summary = hasCurrentStatus(found) ? found.status.cause?.summary : undefined;
  return `${way} is at ${reason}: ${sentence(summary ?? message)}`;
}

/** The advice of a Release that waits already points to its direct dependencies. */
export function askAbout(roots: readonly Root[], run: CommandLines): Suggestion[] {
  const commands = roots.flatMap(({ chain, found }) =>
    typeof found === 'string' || chain.length === 1 ? [] : run.belay('why', ...named(found.metadata)),
  );
  return commands.length > 0 ? [suggestion('See what to do about the cause', ...commands)] : [];
}

function isWaiting(release: Release): boolean {
  const cause = currentCause(release);
  return cause === 'DependencyNotReady' || (cause === 'DependencyCycle' && !isReady(release));
}

function isReady(found: Found | undefined): boolean {
  return typeof found === 'object' && summarizeRelease(found).state === 'ready';
}
