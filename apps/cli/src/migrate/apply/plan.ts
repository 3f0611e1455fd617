// Works out what a move would do, and all that speaks against it. It writes nothing.
import { Releases, type Release } from '@belay/api';
import { locationOf, type HelmRelease } from '@belay/flux';
import { readHistory } from '@belay/helm';
import { formatKey, isTerminating, messageOf, parseKey, Unreachable, type Client, type Key } from '@belay/k8s';
import { sentence, storageOf } from '@belay/releases';
import { diffStored } from '../../diff/diff-release';
import { withStored, type Stored } from '../../diff/observe';
import { Renderer } from '../../preview/renderer';
import { relayThrough } from '../../preview/source-controller';
import { convertLive } from '../live';
import { convertPlain } from '../plain/convert';
import { describeLoss } from '../print';
import { findApplier, HELM_RELEASE_TYPE } from './applier';
import { checkAccess, checkDiff, checkFlux, checkOthers, checkStorage } from './checks';
import type { Move, MoveContext } from './move';
import {
  asStored,
  HelmCharts,
  isHeld,
  markOf,
  withAccount,
  withoutHold,
  withServerFields,
  type FluxObject,
} from './objects';

/** Throws if not even the Release can be worked out. */
export async function planMove(context: MoveContext, key: Required<Key>): Promise<Move> {
  const live = await context.client.get(Releases, key);
  if (live && isTerminating(live))
    throw new Error(`Release ${formatKey(key)} is being deleted. Run this again once it has gone.`);
  const flux = context.helmReleases.get(formatKey(key));
  const move = flux ? await fromFlux(context, flux, live) : live ? resumed(live) : await fromHelm(context, key);
  if (move.refusals.length > 0 || (live && !flux && !isHeld(live))) return move;
  try {
    move.refusals.push(...checkOthers(context, move));
    await withStored(context, move.release, (stored) => review(context, move, stored));
  } catch (error) {
    if (error instanceof Unreachable && !move.release.spec.kubeConfig) throw error;
    move.refusals.push(sentence(messageOf(error)));
  }
  return move;
}

async function fromFlux(context: MoveContext, flux: FluxObject, live: Release | undefined): Promise<Move> {
  const { session, options } = context;
  const { parsed: helmRelease, whole } = flux;
  const { namespace, name } = helmRelease.metadata;
  const location = locationOf(helmRelease);
  const applier = isTerminating(helmRelease) ? undefined : await findApplier(session.client, whole, HELM_RELEASE_TYPE);
  const base = {
    key: { namespace, name },
    live,
    helmRelease,
    applier,
    storedAt: { namespace: location.storageNamespace, name: location.name },
    refusals: checkFlux(context, helmRelease, live, applier),
  };
  if (live && (!isHeld(live) || isTerminating(helmRelease)))
    return { ...base, release: withoutHold(live), warnings: [] };

  if (options.repo) throw new Error(`${name} is a HelmRelease, which names its own source. Leave --repo out.`);
  const { release, sources, losses, notes } = await convertLive(session.client, whole);
  // The suspension is a step of the move.
  const { suspend: _, ...spec } = release.spec;
  const wanted = { release: withAccount({ ...release, spec }, options.serviceAccount), sources };
  const warnings = [
    ...losses.map(describeLoss),
    // The other notes are about what the move checks or does itself.
    ...notes.flatMap(({ type, message }) => (type === 'SourceController' || type === 'InstallRetries' ? message : [])),
  ];
  return { ...base, release: asStored(wanted.release), wanted, warnings };
}

async function fromHelm(context: MoveContext, key: Required<Key>): Promise<Move> {
  const { release, sources, warnings } = await convertPlain(context.session, key, context.options);
  return { key, release: asStored(release), wanted: { release, sources }, storedAt: key, warnings, refusals: [] };
}

function resumed(live: Release): Move {
  const { namespace, name } = live.metadata;
  const target = storageOf(live);
  const storedAt = { ...target, namespace: markOf(live)?.storageNamespace ?? target.namespace };
  return { key: { namespace, name }, release: withoutHold(live), live, storedAt, warnings: [], refusals: [] };
}

async function review(context: MoveContext, move: Move, stored: Stored): Promise<void> {
  const { client, tenancy, run, options } = context;
  const { cluster, claim } = stored;
  const isApart = move.storedAt.namespace !== claim.storage.namespace;
  const history = isApart ? await readHistory(cluster.storage, move.storedAt) : stored.history;
  move.newest = history.at(-1);
  move.refusals.push(...(await checkAccess(context, move, stored)));
  if (move.refusals.length === 0) move.refusals.push(...(await checkStorage(context, move, stored)));
  if (move.refusals.length > 0) return;

  const source = withSources(client, move);
  const renderer = new Renderer(source, tenancy, relayThrough(client));
  const adopting = { ...stored, history, storedAt: move.storedAt, isOwn: false, cluster: await asItsIdentity(stored) };
  const showSecrets = options.showSecrets ?? false;
  const diff = await diffStored(
    { client, source, tenancy, renderer, run, showSecrets },
    move.release,
    undefined,
    adopting,
  );
  // That Flux is the owner is why there is a move.
  move.diff = { ...diff, holds: diff.holds.filter(({ type }) => type !== 'NotOwner') };
  const { refusals, warnings } = checkDiff(context, move, move.diff);
  move.refusals.push(...refusals);
  move.warnings.push(...warnings);
}

/** Only a dry run as the Release's identity meets all that would refuse it, such as a role that it may not grant. */
async function asItsIdentity({ cluster, claim: { access } }: Stored): Promise<Stored['cluster']> {
  if (access.kubeConfig || !access.user) return cluster;
  const [, , namespace, name] = access.user.split(':');
  const permission = { verb: 'impersonate', group: '', resource: 'serviceaccounts', namespace, name };
  if (!(await cluster.client.can(permission))) return cluster;
  return { ...cluster, access, client: cluster.client.as(access.user) };
}

/** Reads the source objects as they will be. Until a new HelmChart has an artifact, Flux's own stands in for it. */
function withSources(client: Client, { wanted, helmRelease }: Move): Pick<Client, 'get'> {
  return {
    async get(kind, key, call) {
      const source = wanted?.sources.find(
        (each) => each.kind === kind.kind && formatKey(each.metadata) === formatKey(key),
      );
      if (!source) return client.get(kind, key, call);
      if (kind.kind !== HelmCharts.kind) return kind.schema.parse(withServerFields(source));
      return client.get(kind, fluxChartOf(helmRelease) ?? key, call);
    },
  };
}

function fluxChartOf(helmRelease: HelmRelease | undefined): Key | undefined {
  const chart = helmRelease?.status.helmChart;
  return chart === undefined ? undefined : parseKey(chart);
}
