import assert from 'node:assert/strict';
import { UNINSTALL_FINALIZER } from '@belay/api';
import type { DemoStep } from '../demo';
import { check, say } from '../narrator';
import { deployment, findRelease, manifest } from '../shop';

export const replace: DemoStep = {
  title: 'A full replace that drops nothing',
  async run(demo) {
    await demo.run('kubectl label release storefront team=payments');
    say('A tool rebuilds the Release from scratch, knowing nothing of that label or of the finalizer.');
    const replicas = ((await deployment(demo))?.replicas ?? 0) + 1;
    const output = await demo.run('kubectl replace -f -', manifest('storefront', replicas));
    await check('the guard kept both, and told the writer', async () => {
      const metadata = (await findRelease(demo, 'storefront'))?.metadata;
      assert.deepEqual([metadata?.labels, metadata?.finalizers], [{ team: 'payments' }, [UNINSTALL_FINALIZER]]);
      assert(output.includes(`finalizer ${UNINSTALL_FINALIZER}, label team`));
    });
    await check('the change itself took effect', async () => {
      assert.equal((await deployment(demo))?.replicas, replicas);
    });
  },
};
