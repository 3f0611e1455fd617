import { Client, Connection, objectMetaSchema, type Kind } from '@belay/k8s';
import { onTestFinished } from 'vitest';
import * as z from 'zod';
import { eventually, type ApiProxy, type TestManifest, type World } from '../harness';

const VERSIONS = ['v1', 'v2'];

const widgetSchema = z.object({
  metadata: objectMetaSchema,
  spec: z.object({ size: z.number().optional(), suspend: z.boolean().optional() }),
  status: z.object({ phase: z.string().optional() }).optional(),
});

export type Widget = z.infer<typeof widgetSchema>;

/** The server keeps any field of a Widget, so that the schema here can drop some and refuse others. */
export function widgetsOf(group: string): Kind<Widget> {
  return { apiVersion: `${group}/v1`, kind: 'Widget', plural: 'widgets', namespaced: true, schema: widgetSchema };
}

export async function serveWidgets(world: World, group: string, version = 'v1'): Promise<void> {
  const options = (name: string): object => ({ storage: name === 'v1', subresources: { status: {} } });
  await world.apply(crdOf(group, 'Widget', [version], options));
  await eventually(() => world.client.list({ ...widgetsOf(group), apiVersion: `${group}/${version}` }));
}

/** A client behind a proxy of its own, for the running test. `world.client` is the other writer. */
export async function proxiedClient(world: World): Promise<{ client: Client; proxy: ApiProxy }> {
  const proxy = await world.startProxy();
  const client = new Client(Connection.load({ kubeconfig: proxy.kubeconfig }), { fieldManager: 'belay-test' });
  onTestFinished(() => client.connection.close());
  return { client, proxy };
}

/** Serves a namespaced kind in exactly these of its versions, v1 and v2. */
export async function serveKind(
  cluster: Pick<World, 'apply' | 'client'>,
  group: string,
  kind: string,
  served: string[],
): Promise<void> {
  await cluster.apply(crdOf(group, kind, served, (name) => ({ storage: name === 'v2' })));
  for (const name of VERSIONS) {
    const discover = (): Promise<unknown> => cluster.client.discover(`${group}/${name}`, kind, { live: true });
    await eventually(async () => Boolean(await discover()) === served.includes(name));
  }
}

function crdOf(group: string, kind: string, served: string[], optionsOf: (version: string) => object): TestManifest {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = VERSIONS.map((name) => ({ name, served: served.includes(name), schema, ...optionsOf(name) }));
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  };
}
