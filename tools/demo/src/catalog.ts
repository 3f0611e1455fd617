import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { API_VERSION, CatalogEntries } from '@belay/api';
import { ConfigMaps } from '@belay/k8s';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { ACCOUNT, CHART, type DemoStep } from './demo';
import { check, say, show } from './narrator';
import { assertReason, findRelease } from './shop';

const SCHEMA = {
  properties: { replicaCount: { type: 'integer', maximum: 5, description: 'How many Pods serve it.' } },
};

const ENTRY = {
  apiVersion: API_VERSION,
  kind: CatalogEntries.kind,
  metadata: { name: 'website' },
  spec: {
    group: 'apps.example.com',
    kind: 'Website',
    releasePrefix: 'website-',
    serviceAccountName: ACCOUNT,
    chart: { configMapRef: { name: 'web-chart' } },
  },
};

function website(replicaCount: number): object {
  return {
    apiVersion: 'apps.example.com/v1alpha1',
    kind: 'Website',
    metadata: { name: 'blog' },
    spec: { replicaCount },
  };
}

export const catalog: DemoStep = {
  title: 'A chart as a kind of its own',
  async run(demo) {
    const { client } = demo.sandbox;
    say('The platform team gives the chart a values.schema.json, and offers it as the kind Website.');
    await writeFile(join(demo.home, 'web', 'values.schema.json'), JSON.stringify(SCHEMA));
    await demo.quietly('helm package web');
    const binaryData = { 'chart.tgz': await readFile(join(demo.home, CHART), 'base64') };
    await client.create(ConfigMaps, { metadata: { namespace: BELAY_NAMESPACE, name: 'web-chart' }, binaryData });
    await demo.run('kubectl apply -f -', ENTRY);
    await check('the kind is served', async () => {
      const entry = await client.get(CatalogEntries, ENTRY.metadata);
      assert.equal(entry?.status.conditions[0]?.reason, 'Served');
    });

    const refusal = await demo
      .quietly('kubectl apply -f -', website(50))
      .catch((error: { all?: string }) => error.all ?? '');
    show('kubectl apply -f -', refusal);
    await check("50 replicas are refused at once, by the chart's own schema", () =>
      assert.match(refusal, /spec\.replicaCount.* less than or equal to 5/),
    );
    await demo.run('kubectl apply -f -', website(2));
    await check('the Website became a Release, which is deployed', () =>
      assertReason(demo, 'website-blog', 'Deployed'),
    );
    await demo.run('kubectl get websites');

    say('An instance outlives its entry, and can still be deleted.');
    await demo.run('kubectl delete catalogentry website');
    await check('the Release is still deployed', () => assertReason(demo, 'website-blog', 'Deployed'));
    await demo.run('kubectl delete website blog');
    await check('the Release went with the Website', async () => {
      assert.equal(await findRelease(demo, 'website-blog'), undefined);
    });
  },
};
