import { ManualClock } from '@belay/k8s';
import { expect, test } from 'vitest';
import { packChart } from '../testing/archives';
import { Archives } from './archives';
import { SharedFetches } from './shared-fetches';

test('an evicted archive must come back with the same content digest', async () => {
  const archives = new Archives(new SharedFetches(new ManualClock()), 1);
  let content = 'before';
  const source = { key: 'web', what: 'web.tgz', host: '', download: () => packChart('1.0.0', content) };
  const chart = await archives.chart(source, { namespace: 'shop' });
  content = 'after';
  await expect(chart.archive()).rejects.toThrow('web.tgz changed while it was being deployed.');
});
