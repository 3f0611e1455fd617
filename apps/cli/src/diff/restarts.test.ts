import { expect, test } from 'vitest';
import { restartsPods } from './restarts';

const pod = (image = 'web:1') => ({ spec: { containers: [{ name: 'web', image }] } });
const workload = ({ image = 'web:1', replicas = 2, annotations = {}, labels = {} } = {}) => ({
  metadata: { labels },
  spec: { replicas, template: { metadata: { annotations }, ...pod(image) } },
});
const cronJob = (image) => ({ spec: { jobTemplate: workload({ image }) } });
const sealed = (type) => ({ spec: { template: { type } } });

test.each([
  ['a new image', 'Change', 'Deployment', workload(), workload({ image: 'web:2' }), true],
  ['an annotation of the template', 'Change', 'DaemonSet', workload(), workload({ annotations: { a: '2' } }), true],
  ['the template of a custom kind', 'TakeOver', 'CloneSet', workload(), workload({ image: 'web:2' }), true],
  ['fewer replicas', 'Change', 'Deployment', workload(), workload({ replicas: 1 }), true],
  ['more replicas', 'Change', 'Deployment', workload(), workload({ replicas: 3 }), false],
  ['a label of the workload', 'Change', 'Deployment', workload(), workload({ labels: { a: 'b' } }), false],
  ['the image of a Pod', 'Change', 'Pod', pod(), pod('web:2'), true],
  ['a label of a Pod', 'Change', 'Pod', pod(), { ...pod(), metadata: { labels: { a: 'b' } } }, false],
  ['the next Job of a CronJob', 'Change', 'CronJob', cronJob('web:1'), cronJob('web:2'), false],
  ['a template that is of no Pod', 'Change', 'SealedSecret', sealed('a'), sealed('b'), false],
  ['a new workload', 'Create', 'Deployment', undefined, undefined, false],
  ['a deleted workload', 'Delete', 'StatefulSet', undefined, undefined, true],
  ['a kept workload', 'Keep', 'StatefulSet', undefined, undefined, false],
  ['a deleted Service', 'Delete', 'Service', undefined, undefined, false],
  ['a Deployment that is made again', 'Recreate', 'Deployment', workload(), workload(), true],
  ['a StatefulSet that is made again', 'Recreate', 'StatefulSet', workload(), workload(), false],
  ['the same with a new image', 'Recreate', 'StatefulSet', workload(), workload({ image: 'web:2' }), true],
] as const)('tells whether Pods restart for %s', (_, action, kind, live, next, expected) => {
  expect(restartsPods(action, { apiVersion: 'v1', kind, name: 'web' }, live, next)).toBe(expected);
});
