import { Releases } from '@belay/api';
import { isValues, type Values } from '@belay/values';
import { COZYSTACK, SUSPENDED_MARKER } from '../names';
import { convertActions } from './actions';
import { convertChart } from './chart';
import { compact, unknownField, type Conversion, type Loss, type Manifest } from './conversion';
import { fitToRelease } from './fit';
import { textAt } from './known';
import { convertPlacement } from './placement';
import { SpecReader } from './reader';
import { convertRendering } from './rendering';

/** What tools write on a live object, about that object. */
const WRITTEN_BY_TOOLS =
  /^(?:(?:kustomize|helm)\.toolkit\.fluxcd\.io\/name(?:space)?$|(?:reconcile\.fluxcd\.io|meta\.helm\.sh|belay\.dev|flux-plunger\.cozystack\.io|kubectl\.kubernetes\.io)\/|app\.kubernetes\.io\/managed-by$)/;

export function isHelmRelease(object: Values): boolean {
  return object.kind === 'HelmRelease' && /^helm\.toolkit\.fluxcd\.io\/v2/.test(textAt(object, 'apiVersion') ?? '');
}

/**
 * The Release that deploys what a HelmRelease does. The HelmRelease is a whole object, from a cluster or a file, and
 * may lack its namespace and hold `${VAR}`s. `known` are other whole objects, of which those in `referencesOf` count.
 */
export function convertHelmRelease(helmRelease: Values, known: readonly Values[] = []): Conversion {
  const { apiVersion, kind: _, metadata: given, spec: fields, status, ...others } = helmRelease;
  const metadata = convertMetadata(isValues(given) ? given : {});
  const spec = new SpecReader(isValues(fields) ? fields : {});

  const { chart, interval, sources } = convertChart(spec, metadata, known);
  const suspend = spec.copy('suspend');
  const converted = {
    chart,
    interval,
    ...convertPlacement(spec, metadata, status, known),
    adopt: true,
    suspend: isSuspendedForRepair(given) ? undefined : suspend,
    maxHistory: spec.copy('maxHistory'),
    ...convertActions(spec),
    driftDetection: spec.copy('driftDetection'),
    ...convertRendering(spec, { apiVersion: String(apiVersion), metadata }, known),
  };
  const release = {
    apiVersion: Releases.apiVersion,
    kind: Releases.kind,
    metadata,
    spec: fitToRelease(converted, spec),
  };
  spec.loseUnread();
  const beside = Object.keys(others).map(unknownField);
  return { release, sources, losses: [...spec.losses, ...beside, ...ownersLost(given)], notes: spec.notes };
}

function convertMetadata(metadata: Values): Manifest['metadata'] {
  const name = textAt(metadata, 'name') ?? '';
  // What is in a file is all the user's own.
  if (!metadata.uid) return { ...metadata, name };
  const [labels, annotations] = [metadata.labels, metadata.annotations].map((map) =>
    compact(
      Object.fromEntries(Object.entries(isValues(map) ? map : {}).filter(([key]) => !WRITTEN_BY_TOOLS.test(key))),
    ),
  );
  return { name, ...compact({ namespace: metadata.namespace, labels, annotations }) };
}

/** An owner would take the Release with it, which uninstalls, so that is for the user to set up again. */
function ownersLost(metadata: unknown): Loss[] {
  if (!isValues(metadata) || !metadata.uid || !metadata.ownerReferences) return [];
  const message = 'The Release has no owner, and stays when that of the HelmRelease is deleted.';
  return [{ type: 'Unsupported', field: 'metadata.ownerReferences', message }];
}

function isSuspendedForRepair(metadata: unknown): boolean {
  const annotations = isValues(metadata) && isValues(metadata.annotations) ? metadata.annotations : {};
  return annotations[SUSPENDED_MARKER] === 'true' || annotations[COZYSTACK.suspended] === 'true';
}
