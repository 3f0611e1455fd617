import type { ReleaseSet } from '@belay/api';
import { backoff, formatKey } from '@belay/k8s';
import { releaseFor, templateOf, templateProblem, type Cluster, type SetTemplate } from '@belay/rollout';
import { specHashOf, type RenderOutcome } from './facts';
import { revisionOf } from './templates';

const LONGEST_RETRY = 600_000;

interface Known {
  /** The cluster as it was rendered for. */
  inputs: string;
  outcome: RenderOutcome;
  refusal?: { message: string; count: number; until: number };
}

/** What one version of a set's template gives each cluster. Rendering them all for each reconcile would be quadratic. */
export class Rendering {
  readonly template: SetTemplate;
  readonly revision: string;
  /** Why no cluster can have the template. */
  readonly problem: string | undefined;
  private known = new Map<string, Known>();

  constructor(
    private readonly set: ReleaseSet,
    version: string | undefined,
  ) {
    this.template = templateOf(set, version);
    this.revision = revisionOf(this.template);
    this.problem = templateProblem(this.template);
  }

  /** Forgets the clusters that are not among these. */
  outcomes(clusters: readonly Cluster[], now: number): { cluster: Cluster; outcome: RenderOutcome }[] {
    const before = this.known;
    this.known = new Map();
    return clusters.map((cluster) => {
      const inputs = JSON.stringify(cluster);
      const last = before.get(cluster.name);
      const known = last?.inputs === inputs ? last : { inputs, outcome: this.render(cluster) };
      this.known.set(cluster.name, known);
      const { outcome, refusal } = known;
      const isRefused = refusal && now < refusal.until;
      return { cluster, outcome: isRefused ? { ok: false, message: refusal.message, isRefusal: true } : outcome };
    });
  }

  /** The API server has refused the cluster's Release, which is tried again ever more slowly. */
  refuse(cluster: string, message: string, now: number, firstRetry: number): void {
    const known = this.known.get(cluster);
    const count = (known?.refusal?.count ?? 0) + 1;
    if (known)
      known.refusal = { message, count, until: now + backoff(count, { base: firstRetry, max: LONGEST_RETRY }) };
  }

  /** When the next refused Release is to be tried again. */
  retryAt(now: number): number {
    let next = Infinity;
    for (const { refusal } of this.known.values())
      if (refusal && refusal.until > now) next = Math.min(next, refusal.until);
    return next;
  }

  private render(cluster: Cluster): RenderOutcome {
    const rendered = releaseFor(this.set, this.template, cluster);
    return rendered.ok ? { ok: true, digest: rendered.digest, specHash: specHashOf(rendered.release) } : rendered;
  }
}

/** The latest rendering of each set. */
export class Renderings {
  private readonly bySet = new Map<string, { id: string; rendering: Rendering }>();

  of(set: ReleaseSet, version: string | undefined): Rendering {
    const key = formatKey(set.metadata);
    const id = [set.metadata.uid, set.metadata.generation, version].join();
    const last = this.bySet.get(key);
    const latest = last?.id === id ? last : { id, rendering: new Rendering(set, version) };
    this.bySet.set(key, latest);
    return latest.rendering;
  }

  forget(key: string): void {
    this.bySet.delete(key);
  }
}
