import type { Journal, Release } from '@belay/api';
import { canResume, nextRevision, ObjectWatches, previewRevision, type Preview } from '@belay/engine';
import { readRelease, type NextRevision, type StoredRelease } from '@belay/helm';
import type { Inputs } from '@belay/inputs';
import { metadataOnly, Namespaces, parseJson, systemClock, type Client } from '@belay/k8s';
import { newestNumber } from '@belay/releases';
import { crdPolicyOf, crdsOf, engineOptions, isOfSameRequest, kubeconfigOf, renderOptions } from '@belay/runtime';
import { childOf } from '@belay/values';
import { ifReadable } from '../cluster';
import { earlierSecrets, NO_SECRETS, type EarlierRevision } from '../preview/earlier';
import { ALL_HIDDEN, masksOf, probe, type Render } from '../preview/probe';
import type { Renderer } from '../preview/renderer';
import { variantsOf } from '../preview/variants';
import type { Hiding } from './changes';
import type { Stored } from './observe';

export interface PlannedDiff {
  preview: Preview;
  next: NextRevision;
  /** `next` is the newest revision, which the deployer carries on. */
  isResumed: boolean;
  hiding: Hiding;
  deployedVersion: string | undefined;
  warnings: string[];
}

/** The engine's preview, with the renders that tell what to hide of it. `live` is the Release as the cluster has it. */
export async function planRelease(
  { renderer, showSecrets }: { renderer: Renderer; showSecrets: boolean },
  facts: Stored & { release: Release; live: Release | undefined },
  inputs: Inputs,
): Promise<PlannedDiff> {
  const { release, live, cluster, claim, record, history, storedAt } = facts;
  const { client, storage } = cluster;
  const { signal } = renderer;
  const engine = {
    client,
    storage,
    release: claim.storage,
    storedAt,
    clock: systemClock,
    signal,
    watches: new ObjectWatches(),
  };
  const [helm, kubeconfig, { clear, ...options }, fresh, resumed] = await Promise.all([
    renderer.helm(),
    kubeconfigOf(cluster),
    renderer.open(inputs),
    nextRevision(engine),
    resumedRevision(facts, inputs),
  ]);
  const next = resumed ? { ...fresh, revision: resumed.release.version } : fresh;
  const target = renderer.targetOf(release, kubeconfig);
  const request = { ...options, ...next, ...renderOptions(release) };

  const renderVariant: Render = async (variant) => {
    const result = await helm.render(target, { ...request, ...variant });
    // Many charts refuse an upgrade if `lookup` finds no password. What an install renders otherwise is hidden too.
    return result.ok || next.mode === 'install'
      ? result
      : helm.render(target, { ...request, ...variant, mode: 'install', revision: 1, firstDeployed: undefined });
  };

  // The renders start first, so that helm works while this process parses the CRDs.
  const real = resumed
    ? Promise.resolve({ ok: true as const, release: resumed.release })
    : helm.render(target, request);
  const varying = variantsOf(options);
  const probing = varying.then((variants) => probe(variants, renderVariant, real, showSecrets));
  const previewing = async (): Promise<Preview> => {
    const crds = crdsOf(release, next.mode);
    const found = crds === 'Skip' ? { ok: true as const, files: [] } : await helm.crds(target, options);
    if (!found.ok) throw new Error(found.message);
    const work = { files: found.files, policy: crdPolicyOf(crds), render: () => real, resumes: resumed?.journal };
    const asked = {
      ...engineOptions(release, newestNumber(history), next.mode),
      ...work,
      runsTests: release.spec.test.enable,
    };
    return previewRevision({ ...engine, clear }, asked, next, record?.spec.inventory);
  };
  const reading = probing.then(() => readRevisions(facts));
  const [preview, probes, revisions] = await Promise.all([previewing(), probing, reading, real]);

  const variants = await varying;
  const { rendered, addsApis, summary } = preview;
  if (release.spec.createNamespace && (await isMissing(client, claim.storage.namespace)))
    summary.changes.push({
      action: 'Create',
      object: { apiVersion: 'v1', kind: 'Namespace', name: claim.storage.namespace },
    });
  const known = [claim.storage, release.spec, live?.spec];
  const earlier = showSecrets ? NO_SECRETS : earlierSecrets({ revisions, values: options.values, variants, known });
  const maskOf = rendered ? masksOf(rendered, probes, { showSecrets, release: claim.storage }) : () => undefined;
  const mayDiffer = addsApis && !summary.isPartial && variants.texts.some((text) => text.includes('.APIVersions.Has'));
  const deployed = revisions.find(({ revision }) => revision.status === 'deployed');
  const version = childOf(childOf(deployed?.chart, 'metadata'), 'version');
  return {
    preview,
    next,
    isResumed: resumed !== undefined,
    hiding: { maskOf, earlier, showSecrets },
    deployedVersion: typeof version === 'string' ? version : undefined,
    warnings: [
      ...(rendered && probes.hasFailed ? [ALL_HIDDEN] : []),
      ...(mayDiffer ? ['The chart asks which APIs exist, so it may render more once its new CRDs do.'] : []),
    ],
  };
}

/** The deployer renders no new revision while the newest is pending or has failed, and is of these inputs. */
async function resumedRevision(
  { release, record, history, cluster, isOwn }: Stored & { release: Release },
  inputs: Inputs,
): Promise<{ journal: Journal; release: StoredRelease } | undefined> {
  const [newest, journal] = [history.at(-1), record?.spec.journal];
  if (!isOwn || !newest || !canResume(history, journal) || journal.operation === 'rollback') return undefined;
  if (!isOfSameRequest({ release, record, desired: inputs }, newest)) return undefined;
  const stored = await readRelease(cluster.storage, newest);
  const status = journal.operation === 'install' ? 'pending-install' : 'pending-upgrade';
  return stored && { journal, release: { ...stored, info: { ...stored.info, status } } };
}

/** The deployed revision and those after it, since one that failed may have changed some of the objects. */
async function readRevisions({ cluster, history }: Stored): Promise<EarlierRevision[]> {
  const revisions: EarlierRevision[] = [];
  const deployed = history.findLastIndex(({ status }) => status === 'deployed');
  for (const revision of history.slice(Math.max(0, deployed))) {
    const { json } = (await readRelease(cluster.storage, revision)) ?? {};
    revisions.push({ revision, chart: parseJson(json?.chart ?? ''), config: parseJson(json?.config ?? '{}') });
  }
  return revisions;
}

async function isMissing(client: Client, name: string): Promise<boolean> {
  return (await ifReadable(client.get(metadataOnly(Namespaces), { name }).then((found) => !found))) ?? false;
}
