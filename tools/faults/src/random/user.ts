import { API_VERSION, Releases } from '@belay/api';
import { ApiError, removeFinalizer } from '@belay/k8s';
import { FOREIGN_FINALIZER, foreignMetadata, withData } from '../objects';
import { collectionOf, testChart, TestRelease, type World } from '../harness';
import { CHARTS, VERSIONS, type UserAction } from './schedule';

/** A user can expect these statuses: the Release is gone, it is still terminating, or the guard cannot be reached. */
const REFUSALS = [404, 409, 500];

/** Plays the people and the other controllers that handle Releases during a random fault run. */
export class User {
  private labels = 0;

  private constructor(
    private readonly world: World,
    readonly namespace: string,
    private readonly repository: string,
  ) {}

  static async create(world: World): Promise<User> {
    const hooks = ['pre-upgrade', 'pre-delete'];
    for (const name of CHARTS) {
      for (const version of VERSIONS) await world.publish(await testChart({ name, version, hooks }));
    }
    return new User(world, await world.namespace({ tenant: true }), (await world.repository()).url);
  }

  /** Returns whether the API server accepted the action. */
  async try(action: UserAction): Promise<boolean> {
    try {
      await this.do(action);
      return true;
    } catch (error) {
      if (error instanceof ApiError && REFUSALS.includes(error.status)) return false;
      throw error;
    }
  }

  private async do(action: UserAction): Promise<unknown> {
    const { client } = this.world;
    const { namespace, repository } = this;
    const { name, release: releaseName } = action;
    const collection = collectionOf(Releases, namespace);
    const path = `${collection}/${name}`;
    const head = { apiVersion: API_VERSION, kind: Releases.kind };
    const release = TestRelease.existing(this.world, { namespace, name });

    switch (action.do) {
      case 'create': {
        const { adopt, policy, version, extra } = action;
        const chart = { repository, name: action.chart, version };
        const spec = { chart, releaseName, adopt, deletion: { policy }, ...withData(extra) };
        const body = { ...head, metadata: { name, ...(await foreignMetadata(this.world, namespace)) }, spec };
        return client.request({ method: 'POST', path: collection, body });
      }
      case 'edit':
        return release.edit({ chart: { version: action.version }, ...withData(action.extra) });
      case 'replace': {
        const { metadata, spec } = Releases.schema.parse(await client.request({ method: 'GET', path }));
        const { suspend: _, ...stated } = { ...spec, chart: { ...spec.chart, version: action.version } };
        const rebuilt = { name, resourceVersion: metadata.resourceVersion };
        const body = { ...head, metadata: rebuilt, spec: { ...stated, ...withData(action.extra) } };
        return client.request({ method: 'PUT', path, body });
      }
      case 'suspend':
      case 'resume':
        return release.edit({ suspend: action.do === 'suspend' || null });
      case 'label':
        return release.patch({ metadata: { labels: { [`example.com/label-${++this.labels}`]: 'kept' } } });
      case 'delete': {
        const deleted = Releases.schema.parse(await client.request({ method: 'DELETE', path }));
        return client.patch(Releases, deleted, (live) => removeFinalizer(live, FOREIGN_FINALIZER));
      }
    }
  }
}
