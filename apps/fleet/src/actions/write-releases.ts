import { AWAITING_STAGE_ANNOTATION, Releases, type ReleaseSet } from '@belay/api';
import { isAlreadyExists, isRefusal, unlessChanged, type CarryOverPolicy, type KubeObject, type Log } from '@belay/k8s';
import { sentence } from '@belay/releases';
import { releaseFor, releaseNameOf, setLinkOf, type Cluster, type Rendered, type SetTemplate } from '@belay/rollout';
import pLimit from 'p-limit';
import type { Fleet } from '../context';
import { MemberReleases, type MemberRelease, type Step, type Target } from '../facts';
import { patched, replacement, stamped, withUnstaged } from '../rules/spec';
import { loadTemplate } from '../templates';

const PARALLEL_WRITES = 8;
/** `replacement` says whether a suspension stays, since a hold must end and a person's must not. */
const POLICY: CarryOverPolicy = { ownedPrefixes: ['belay.dev/set', AWAITING_STAGE_ANNOTATION], keepSuspend: false };

type StepOf<Action> = Step & { action: Action };

/** Makes the writes of one decision. One that fails keeps no other from being made. */
export class ReleaseWriter {
  /** Whether the API server has refused a Release. */
  wasRefused = false;
  /** The UIDs of the Releases that it has created. */
  readonly created = new Set<string>();
  private readonly earlier = new Map<string, Promise<SetTemplate | undefined>>();

  /** Only deletions and patches can be made without a target. */
  constructor(
    private readonly fleet: Fleet,
    private readonly set: ReleaseSet,
    private readonly target: (Target & { ok: true }) | undefined,
    private readonly log: Log,
  ) {}

  async write(steps: readonly Step[]): Promise<void> {
    const errors: unknown[] = [];
    await pLimit(PARALLEL_WRITES).map(steps, (step) =>
      this.take(step).catch((error: unknown) => {
        if ('cluster' in step && isRefusal(error))
          this.refuse(step.cluster.name, `The API server refuses its Release: ${sentence(error.message)}`);
        else errors.push(error);
      }),
    );
    if (errors.length > 0) throw errors[0];
  }

  private async take(step: Step): Promise<void> {
    if (this.fleet.app.stopping.aborted) return;
    switch (step.action) {
      case 'create':
        return this.create(step);
      case 'update':
        return this.update(step);
      case 'patch':
        return void (await this.patch(step));
      case 'delete':
        return this.delete(step);
    }
  }

  private async create({ cluster, stamp, isHeld }: StepOf<'create'>): Promise<void> {
    const { client } = this.fleet.app;
    const { namespace, name } = this.set.metadata;
    const today = this.render(cluster);
    const wanted = stamp.revision === this.target?.revision ? today : await this.renderEarlier(cluster, stamp.revision);
    // If the template that its stage has is lost, or does not fit this cluster, the cluster waits for today's.
    const rendered = wanted?.ok ? wanted : today;
    if (!rendered.ok) return;
    try {
      const release = await client.create(Releases, stamped(rendered.release, stamp, isHeld || rendered !== wanted));
      this.remember(release);
      this.created.add(release.metadata.uid);
      this.log.info({ cluster: cluster.name }, 'created the Release');
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
      const key = { namespace, name: releaseNameOf(name, cluster.name) };
      const other = await client.get(MemberReleases, key);
      if (other && !setLinkOf(other))
        this.refuse(cluster.name, `Release ${key.name} exists, and this set did not make it. Delete that one.`);
    }
  }

  private async update({ cluster, release, stamp, isHeld }: StepOf<'update'>): Promise<void> {
    const { app, clusters } = this.fleet;
    const rendered = this.render(cluster);
    if (!rendered.ok || !(await clusters.isCurrent(this.set.metadata.namespace, cluster))) return;
    const draft = stamped(rendered.release, stamp, isHeld);
    const { metadata, spec } = replacement(draft, withUnstaged(this.set, cluster, release), release);
    const { uid, resourceVersion } = release.metadata;
    const written = await app.client.replace(Releases, { metadata: { ...metadata, uid }, spec }, POLICY, {
      onlyIf: (live) => live.metadata.resourceVersion === resourceVersion,
    });
    if (written.outcome === 'written') this.log.info({ cluster: cluster.name }, 'updated the Release');
    const isOurs =
      written.outcome === 'written' ||
      (written.outcome === 'unchanged' && written.object.metadata.resourceVersion === resourceVersion);
    if (isOurs) this.remember(written.object);
  }

  /** Returns the Release, unless someone else has changed it. */
  private async patch({ release, wanted }: StepOf<'patch' | 'delete'>): Promise<MemberRelease | undefined> {
    const written = await this.fleet.app.client.patch(MemberReleases, release, unlessChanged(patched(release, wanted)));
    if (written.outcome === 'gone') return undefined;
    const isUnchanged = written.object.metadata.resourceVersion === release.metadata.resourceVersion;
    return written.outcome === 'written' || isUnchanged ? written.object : undefined;
  }

  private async delete(step: StepOf<'delete'>): Promise<void> {
    const release = await this.patch(step);
    if (!release) return;
    const { uid, resourceVersion, name } = release.metadata;
    const outcome = await this.fleet.app.client.delete(Releases, release.metadata, { uid, resourceVersion });
    if (outcome === 'deleted') this.log.info({ name }, 'deleted the Release');
  }

  private render(cluster: Cluster): Rendered {
    if (!this.target) throw new Error('a Release cannot be written without a template');
    return releaseFor(this.set, this.target.template, cluster);
  }

  private async renderEarlier(cluster: Cluster, revision: string): Promise<Rendered | undefined> {
    const loading = this.earlier.get(revision) ?? loadTemplate(this.fleet.app.client, this.set, revision);
    this.earlier.set(revision, loading);
    const template = await loading;
    return template && releaseFor(this.set, template, cluster);
  }

  private remember({ metadata }: KubeObject): void {
    this.fleet.written.set(metadata.uid, metadata.generation);
  }

  private refuse(cluster: string, message: string): void {
    const { app, renderings } = this.fleet;
    this.wasRefused = true;
    renderings.of(this.set, this.target?.pin?.version).refuse(cluster, message, app.clock.now(), app.settings.recheck);
  }
}
