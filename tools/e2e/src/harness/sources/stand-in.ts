import { CHART_SOURCE_KINDS, REQUESTED_AT } from '@belay/flux';
import { anyObjectSchema, Cache, messageOf, type AnyObject, type Kind } from '@belay/k8s';
import * as z from 'zod';
import type { FluxController } from '../flux/real';
import type { World } from '../world';
import type { ArtifactServer } from './artifacts';
import { buildHelmChart, buildOciRepository, Stalling, type Build } from './builds';

const builtSchema = z.object({ observedGeneration: z.number(), artifact: z.object({ revision: z.string() }) });

/** Plays source-controller for HelmCharts and OCIRepositories. It acts only on a new generation or a request. */
export function startSourceStandIn(world: World, artifacts: ArtifactServer): FluxController {
  const { client } = world;
  const stopping = new AbortController();
  const lines: string[] = [];
  let reconciles = Promise.resolve();

  async function statusOf(kind: Kind, source: AnyObject, building: Promise<Build>): Promise<object> {
    const { namespace, name, generation: observedGeneration } = source.metadata;
    const condition = (type: string, status: string, message: string): object => ({
      ...{ type, status, message, reason: status === 'True' && type === 'Ready' ? 'Succeeded' : 'Failed' },
      lastTransitionTime: new Date().toISOString(),
    });
    try {
      const { file, revision, content } = await building;
      const conditions = [condition('Ready', 'True', `stored artifact for revision '${revision}'`)];
      // An artifact is kept while its revision is the same, whatever has become of the content.
      const built = builtSchema.safeParse(source.status).data;
      if (built?.artifact.revision === revision && built.observedGeneration === observedGeneration)
        return { conditions };
      const path = `${kind.kind.toLowerCase()}/${namespace}/${name}/${file}`;
      return { observedGeneration, conditions, artifact: artifacts.store(path, content, revision) };
    } catch (error) {
      const failed = condition('Ready', 'False', messageOf(error));
      if (!(error instanceof Stalling)) return { conditions: [failed] };
      return { observedGeneration, conditions: [condition('Stalled', 'True', error.message), failed] };
    }
  }

  const watch = (served: Kind, build: typeof buildHelmChart): Promise<void> => {
    const kind = { ...served, schema: anyObjectSchema };
    const reconcile = async ({ metadata }: AnyObject): Promise<void> => {
      const source = await client.get(kind, metadata);
      if (!source) return;
      const status = await statusOf(kind, source, build(world, source));
      await client.patchStatus(kind, source, (live) => ({
        ...live,
        status: { ...(live.status as object), ...status },
      }));
    };
    const trigger = ({ metadata }: AnyObject): string =>
      `${metadata.generation} ${metadata.annotations?.[REQUESTED_AT]}`;
    const cache = new Cache(client, kind);
    cache.onChange((change) => {
      if (change.type === 'updated' && trigger(change.object) === trigger(change.previous)) return;
      reconciles = reconciles.then(() => reconcile(change.object)).catch((error) => void lines.push(messageOf(error)));
    });
    return cache.run(stopping.signal);
  };
  const watching = [
    watch(CHART_SOURCE_KINDS.HelmChart, buildHelmChart),
    watch(CHART_SOURCE_KINDS.OCIRepository, buildOciRepository),
  ];
  return {
    output: () => lines.join('\n'),
    async stop() {
      stopping.abort();
      await Promise.all([...watching, reconciles]);
    },
  };
}
