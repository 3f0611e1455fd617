// Each check gives the reasons for which a move must not begin.
import { Ownerships, type Permission, type Release } from '@belay/api';
import {
  conditionOf,
  declaredLocation,
  destinationOf,
  HelmReleases,
  locationOf,
  MODE_ANNOTATION,
  sharersOf,
  type HelmRelease,
} from '@belay/flux';
import { describeObject } from '@belay/helm';
import { ApiError, formatKey, isTerminating, type Client } from '@belay/k8s';
import {
  accessDenied,
  dependenciesOf,
  describeRelease,
  isOfFlux,
  isPending,
  listSome,
  recordName,
  sourceForbidden,
  sourceOf,
  sourcePermission,
  sourceReaderOf,
  storageOf,
  storagePermission,
} from '@belay/releases';
import { isDeepStrictEqual } from 'node:util';
import { ifReadable } from '../../cluster';
import { named } from '../../command-lines';
import type { Stored } from '../../diff/observe';
import type { ReleaseDiff } from '../../diff/report';
import type { Applier } from './applier';
import type { Move, MoveContext } from './move';
import { FLUX_GROUP, held, isApplied, isHeld, isMadeByMigrate, isSuspendedByMigrate, kindOf } from './objects';

const IDENTITY_ADVICE =
  "To give the Release an identity that may, add --service-account NAME, or add its namespace to Belay's settings.trustedNamespaces.";

export function checkFlux(
  { run }: MoveContext,
  helmRelease: HelmRelease,
  live: Release | undefined,
  applier: Applier | undefined,
): string[] {
  const { metadata, spec } = helmRelease;
  const subject = `HelmRelease ${formatKey(metadata)}`;
  if (isTerminating(helmRelease)) {
    if (!spec.suspend) return [`${subject} is being deleted, and Flux is uninstalling its release.`];
    return live ? [] : [`${subject} is being deleted. Once it has gone, move its Helm release with --apply.`];
  }
  const location = locationOf(helmRelease);
  if (!isDeepStrictEqual(location, declaredLocation(helmRelease)))
    return [`Flux has yet to move the release to the name and namespaces in the spec of ${subject}.`];
  if (destinationOf(helmRelease).cluster === 'out of reach')
    return [
      `${subject} reaches its cluster with Flux's cloud identity, which Belay lacks. Give it a kubeconfig first.`,
    ];
  if (live && !isHeld(live)) {
    const isSuccessor =
      live.spec.adopt &&
      isDeepStrictEqual(storageOf(live), { namespace: location.targetNamespace, name: location.name }) &&
      live.spec.kubeConfig?.secretRef.name === spec.kubeConfig?.secretRef?.name;
    if (isSuccessor && !live.spec.suspend) return [];
    return [
      `Release ${formatKey(metadata)} exists already. To take the HelmRelease's place, it needs its release name, target namespace and kubeconfig, spec.adopt, and no suspension.`,
    ];
  }
  // The suspension may be all that keeps a change away during an incident.
  if (!spec.suspend || applier || isSuspendedByMigrate(helmRelease)) return [];
  const resume = run.flux('resume', 'helmrelease', ...named(metadata));
  return [`Someone has suspended ${subject}, and the move would deploy it. If that is fine, first run: ${resume}`];
}

/** The objects that would compete with the Release, or that it would wait for in vain. */
export function checkOthers({ helmReleases, releases }: MoveContext, { key, release, helmRelease }: Move): string[] {
  const all = [...helmReleases.values()].map(({ parsed }) => parsed);
  const placeOf = (each: Release): unknown => [
    storageOf(each),
    each.spec.kubeConfig && [each.metadata.namespace, each.spec.kubeConfig.secretRef],
  ];
  const rivals = [
    ...(helmRelease ? sharersOf(helmRelease, all) : []).map(({ metadata }) => `HelmRelease ${formatKey(metadata)}`),
    ...releases
      .filter((each) => formatKey(each.metadata) !== formatKey(key))
      .filter((each) => isDeepStrictEqual(placeOf(each), placeOf(release)))
      .map(({ metadata }) => `Release ${formatKey(metadata)}`),
  ];
  const known = new Set([...helmReleases.keys(), ...releases.map(({ metadata }) => formatKey(metadata))]);
  // The user may see only this namespace.
  const missing = dependenciesOf(release).filter((each) => each.startsWith(`${key.namespace}/`) && !known.has(each));
  return [
    ...(rivals.length > 0 ? [`${listSome(rivals)} names the same Helm release. Be rid of one of them first.`] : []),
    ...(missing.length > 0
      ? [`It depends on ${listSome(missing)}, which is neither a HelmRelease nor a Release, so it would never deploy.`]
      : []),
  ];
}

/** Whether the user may make the move's writes, and the Release's identity may have the release. */
export async function checkAccess(context: MoveContext, move: Move, { claim, cluster }: Stored): Promise<string[]> {
  const { client } = context;
  const { release, wanted, helmRelease, applier, storedAt } = move;
  if (claim.tenancyError) {
    const doubt = context.belay ? '' : ' If Belay trusts it already, set that variable for this command too.';
    return [claim.tenancyError + doubt];
  }
  const isApart = storedAt.namespace !== claim.storage.namespace;
  const onOldHistory = (verb: string): Permission => ({ ...storagePermission(storedAt.namespace), verb });
  const { user, kubeConfig } = claim.access;
  for (const permission of [
    storagePermission(claim.storage.namespace),
    ...(isApart && move.newest ? ['list', 'get'].map(onOldHistory) : []),
  ]) {
    const isAllowed = kubeConfig ? await cluster.client.can(permission) : await allows(client, user, permission);
    if (isAllowed === false)
      return [`${accessDenied(user, permission).message}${kubeConfig ? '' : ` ${IDENTITY_ADVICE}`}`];
  }
  const source = sourceOf(release);
  const reader = source && sourceReaderOf(release, source, context.tenancy);
  if (source && reader && (await allows(client, reader, sourcePermission(source))) === false)
    return [sourceForbidden(reader, source).message];
  if (applier) return [];

  const onHelmRelease = (verb: string): Permission => ({
    verb,
    group: FLUX_GROUP,
    resource: HelmReleases.plural,
    ...move.key,
  });
  const needed = [
    ...(helmRelease ? ['patch', 'delete'].map((verb) => [client, onHelmRelease(verb)] as const) : []),
    ...(isApart && move.newest ? [[cluster.storage, onOldHistory('delete')] as const] : []),
  ];
  for (const [asker, { verb, resource, namespace, ...rest }] of needed) {
    if (!(await asker.can({ verb, resource, namespace, ...rest })))
      return [`The move has to ${verb} ${resource} in namespace ${namespace}, and you may not.`];
  }
  for (const source of wanted?.sources ?? []) {
    const live = await client.get(kindOf(source), source.metadata);
    // A chart may well have a Secret of this name, and its Pods would get the key that is added.
    if (live && !isMadeByMigrate(live) && !(await isApplied(client, source).catch(unlessConflict)))
      return [
        `The Release needs a new ${source.kind} ${formatKey(source.metadata)}, and another of that name exists. Print the objects without --apply, rename that one in them, and apply them yourself.`,
      ];
  }
  // These dry runs meet the schemas, the quotas, the webhooks, and the fields that others have set.
  for (const object of wanted ? [...wanted.sources, held(wanted.release, release.metadata.namespace)] : [])
    await isApplied(client, object);
  return [];
}

function unlessConflict(error: unknown): false {
  if (error instanceof ApiError && error.status === 409) return false;
  throw error;
}

/** Undefined if the user may neither ask about that identity nor act as it. The Release's status tells then. */
export async function allows(
  client: Client,
  user: string | undefined,
  permission: Permission,
): Promise<boolean | undefined> {
  if (user === undefined) return undefined;
  return (await ifReadable(client.allows(user, permission))) ?? ifReadable(client.as(user).can(permission));
}

export async function checkStorage(context: MoveContext, move: Move, stored: Stored): Promise<string[]> {
  const { session, run } = context;
  const { newest, storedAt, key, helmRelease } = move;
  const { claim, history } = stored;
  if (newest && (isPending(newest) || newest.status === 'uninstalling')) {
    const subject = `Revision ${newest.number} of ${describeRelease(storedAt)} is ${newest.status}`;
    return [
      `${subject}. Run this again once that has ended. If it is stuck, see: ${run.belay('doctor', '-n', key.namespace)}`,
    ];
  }
  const { namespace, name } = claim.storage;
  if (storedAt.namespace === namespace) return [];
  if (history.length > 0) {
    const removal = run.kubectl('delete', 'secrets', '-n', namespace, '-l', `owner=helm,name=${name}`);
    return [
      `The history is to go to namespace ${namespace}, which has another history of ${name}. If an earlier move left that one, delete it in its cluster: ${removal}`,
    ];
  }
  if (!newest) return [];

  // Without the record the Release would find no history, and would run the install hooks over the live objects.
  const release = { cluster: stored.cluster.id, ...storedAt };
  const record = await session.client.get(Ownerships, { name: recordName({ release, scope: claim.scope }) });
  if (record && isOfFlux(record) && record.spec.targetNamespace === namespace) return [];
  const cause = `Belay has no record of the history in namespace ${storedAt.namespace}, and so could not copy it.`;
  if (!helmRelease) return [`${cause} Make its HelmRelease again, and move that.`];
  const observe = run.kubectl('annotate', 'namespace', key.namespace, `${MODE_ANNOTATION}=observe`, '--overwrite');
  return [
    `${cause} If its mode for Flux is off, run: ${observe}. Otherwise this tells why: ${run.belay('why', ...named(key))}`,
  ];
}

/** The plan cannot show what follows when a failure repeats itself: hooks that run again, and rollbacks. */
function describeFailure({ helmRelease, newest }: Move): string | undefined {
  if (!helmRelease || isTerminating(helmRelease)) return undefined;
  // After a rollback the newest revision is deployed, and only the conditions tell of the failure.
  const hasFailed =
    newest?.status === 'failed' ||
    ['Released', 'TestSuccess'].some((type) => conditionOf(helmRelease, type)?.status === 'False');
  return hasFailed
    ? "Flux's last attempt failed. The Release would try it again, with its hooks, so Pods may restart."
    : undefined;
}

export function checkDiff(
  { options }: MoveContext,
  move: Move,
  diff: ReleaseDiff,
): Pick<Move, 'refusals' | 'warnings'> {
  const namesOf = (changes: ReleaseDiff['changes']): string =>
    listSome(changes.map(({ object }) => describeObject(object)));
  const restarted = diff.changes.filter(({ restartsPods }) => restartsPods);
  const secrets = diff.changes.filter(
    ({ object, fields }) => object.kind === 'Secret' && fields?.some(({ path }) => path[0] === 'data'),
  );
  const restart = [
    describeFailure(move),
    restarted.length > 0
      ? `The Pods of ${namesOf(restarted)} would restart or stop.`
      : diff.isPartial && 'The plan is partial, so Pods may restart.',
  ]
    .filter(Boolean)
    .join(' ');
  // A chart may make a new password on each upgrade, while its database keeps the first.
  const rewrite = secrets.length > 0 && `The content of ${namesOf(secrets)} would change.`;
  const keep = 'If the chart generates it, put the present content in the values. To go on all the same, add';
  const isDenied = diff.refusals.some(({ cause }) => cause.type === 'PermissionMissing');
  return {
    refusals: [
      ...(diff.refusals.length > 0 ? [`The upgrade would be refused.${isDenied ? ` ${IDENTITY_ADVICE}` : ''}`] : []),
      ...(restart && !options.allowRestart ? [`${restart} To go on all the same, add --allow-restart.`] : []),
      ...(rewrite && !options.allowSecretChange ? [`${rewrite} ${keep} --allow-secret-change.`] : []),
    ],
    warnings: [
      ...(restart && options.allowRestart ? [restart] : []),
      ...(rewrite && options.allowSecretChange ? [rewrite] : []),
    ],
  };
}
