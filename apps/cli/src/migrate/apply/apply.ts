import { Releases, type Release } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import { formatKey, isTerminating, messageOf, parseKey, Unreachable, type Key } from '@belay/k8s';
import { claimOf, dependenciesOf, sentence } from '@belay/releases';
import { describeScope, ifReadable, listVisible, type Session } from '../../cluster';
import { withStored } from '../../diff/observe';
import { describeOutage, findBelay, type BelayLiveness } from '../../read/liveness';
import { noCrd } from '../../read/releases';
import { tenancyOf } from '../../read/tenancy';
import { summarizeRelease } from '../../status/summary';
import { confirm, fail, note, say, withProgress } from '../../terminal/output';
import { counted } from '../../terminal/text';
import { WholeHelmReleases } from '../live';
import { allows } from './checks';
import { finish } from './finish';
import { handOver } from './hand-over';
import { hasLeftovers } from './leftovers';
import type { ApplyOptions, Move, MoveContext } from './move';
import { FLUX_GROUP, fluxObjectOf, markOf } from './objects';
import { heldBack, inGroups } from './order';
import { planMove } from './plan';
import { showMove, wayBack } from './show';

const APPS = ['deployer', 'ownership', 'finalizer'];

/** Moves the release of this name, or without one every HelmRelease in the scope. The exit status is 1 if any stays. */
export async function applyMoves(session: Session, name: string | undefined, options: ApplyOptions): Promise<void> {
  const context = await withProgress('Reading the cluster', () => openContext(session, name, options));
  const keys = name === undefined ? await keysInScope(context) : [{ namespace: session.namespace, name }];
  const planned: Move[] = [];
  const stay = new Set<string>();
  const refuse = (key: Key, message: string): void => {
    const [first, ...rest] = message.split('\n');
    fail(`${formatKey(key)}: ${first}`);
    for (const line of rest) note(line);
    stay.add(formatKey(key));
  };

  for (const key of keys) {
    const move = await withProgress(`Planning ${formatKey(key)}`, () => planMove(context, key)).catch(
      (error: unknown) => {
        if (error instanceof Unreachable || name !== undefined) throw error;
        return refuse(key, sentence(messageOf(error)));
      },
    );
    if (!move) continue;
    if (await isDone(context, move)) {
      say(`Release ${formatKey(key)} is Ready, and nothing is left to move.`);
      continue;
    }
    showMove(context, move);
    planned.push(move);
    if (move.refusals.length > 0) refuse(key, [...move.refusals, ...wayBack(context, move)].join('\n'));
    else if (move.applier) refuse(key, `It is not moved, because ${move.applier.name} applies it.`);
  }
  for (const [key, why] of await holdBack(context, planned, stay)) refuse(parseKey(key), why);

  const moves = new Map(planned.map((move) => [formatKey(move.key), move] as const).filter(([key]) => !stay.has(key)));
  if (moves.size === 0) {
    if (stay.size > 0) note('Nothing was changed.');
    else if (keys.length === 0) say(`There is nothing to move in ${describeScope(session)}.`);
    return;
  }
  const what = name === undefined ? counted(moves.size, 'release') : formatKey({ namespace: session.namespace, name });
  if (!options.yes && !(await confirm(`Move ${what} to Belay?`)))
    throw new Error('Nothing was changed. To go ahead without the question, add --yes.');

  const attempt = async (key: string, step: (move: Move) => Promise<void>): Promise<void> => {
    const move = moves.get(key);
    if (move && !stay.has(key)) await step(move).catch((error: unknown) => refuse(move.key, messageOf(error)));
  };
  const unready = new Set<string>();
  for (const group of inGroups(new Map([...moves].map(([key, { release }]) => [key, dependenciesOf(release)])))) {
    for (const key of group.toReversed()) await attempt(key, (move) => handOver(context, move));
    for (const key of group) {
      await attempt(key, (move) => finish(context, move.key, unready));
      if (stay.has(key)) unready.add(key);
    }
  }
  if (name === undefined) {
    const moved = [...moves.keys()].filter((key) => !stay.has(key)).length;
    say(`Moved ${counted(moved, 'release')}.${stay.size > 0 ? ` Not finished: ${[...stay].join(', ')}.` : ''}`);
  }
}

async function openContext(session: Session, name: string | undefined, options: ApplyOptions): Promise<MoveContext> {
  const { client, namespace } = session;
  if (!(await client.discover(Releases.apiVersion, Releases.kind))) throw new Error(noCrd(session));
  const belay = await findRunningBelay(session, options.belayNamespace);
  // Without -A, the lists are of what the user may see. A HelmRelease that is missed must not pass for absent.
  const own =
    name === undefined
      ? ((await client.listIfServed(WholeHelmReleases, { namespace: session.scope })) ?? [])
      : [(await client.get(WholeHelmReleases, { namespace, name })) ?? []].flat();
  const all = [...(await listVisible(session, WholeHelmReleases)), ...own];
  return {
    client,
    source: client,
    tenancy: tenancyOf(belay?.namespace ?? options.belayNamespace, belay?.replicas),
    session,
    options,
    belay,
    run: session.run,
    helmReleases: new Map(all.map((whole) => [formatKey(whole.metadata), fluxObjectOf(whole)])),
    releases: await listVisible(session, Releases),
  };
}

async function findRunningBelay({ client }: Session, namespace: string): Promise<BelayLiveness | undefined> {
  const seen = await ifReadable(findBelay(client, namespace));
  if (!describeOutage(seen, APPS)) return seen;
  const confirmed = await findBelay(client, namespace, { confirm: true });
  const outage = describeOutage(confirmed, APPS);
  if (outage) throw new Error(`${outage} Nothing would take over, so nothing was changed.`);
  return confirmed;
}

/** The HelmReleases, and the Releases whose move is not finished. */
async function keysInScope(context: MoveContext): Promise<Required<Key>[]> {
  const { session, helmReleases, releases } = context;
  const isInScope = ({ namespace }: Key): boolean => session.scope === undefined || namespace === session.scope;
  const keys = [...helmReleases.values()].map(({ parsed }) => parsed.metadata).filter(isInScope);
  for (const release of releases) {
    if (!isInScope(release.metadata) || helmReleases.has(formatKey(release.metadata)) || isTerminating(release))
      continue;
    // A cluster that is down keeps nothing else from being moved.
    if (markOf(release) ?? (release.spec.adopt && (await isAnythingLeft(context, release).catch(() => false))))
      keys.push(release.metadata);
  }
  return keys.map(({ namespace, name }) => ({ namespace, name }));
}

function isAnythingLeft(context: MoveContext, release: Release): Promise<boolean> {
  return withStored(context, release, ({ cluster }) => hasLeftovers(context, release, cluster.storage));
}

async function isDone(context: MoveContext, { live, helmRelease }: Move): Promise<boolean> {
  if (!live || helmRelease || markOf(live) || summarizeRelease(live).state !== 'ready') return false;
  return !(await isAnythingLeft(context, live).catch(() => true));
}

async function holdBack(
  context: MoveContext,
  moves: readonly Move[],
  refused: ReadonlySet<string>,
): Promise<[key: string, why: string][]> {
  const { client, tenancy, helmReleases } = context;
  const candidates = [];
  for (const { key, release, helmRelease } of moves) {
    const { user, kubeConfig } = claimOf(release, tenancy).access;
    const mustGoWith: string[] = [];
    for (const dependency of helmRelease ? dependenciesOf(release).filter((each) => helmReleases.has(each)) : []) {
      const permission = { verb: 'get', group: FLUX_GROUP, resource: HelmReleases.plural, ...parseKey(dependency) };
      if (kubeConfig ?? (await allows(client, user, permission)) === false) mustGoWith.push(dependency);
    }
    candidates.push({ key: formatKey(key), isRefused: refused.has(formatKey(key)), mustGoWith });
  }
  const staying = [...helmReleases].filter(([, { parsed }]) => !isTerminating(parsed));
  const reasons = heldBack(candidates, new Map(staying.map(([key, { dependsOn }]) => [key, dependsOn])));
  return [...reasons].map(([key, { type, key: other }]) => [
    key,
    type === 'dependent'
      ? `HelmRelease ${other} depends on it, and Flux would stop deploying that one. Move that one first, or both with --all.`
      : `It depends on HelmRelease ${other}, which its identity cannot read. Move both with --all.`,
  ]);
}
