import { expect, test } from 'vitest';
import { autoscaledIn } from './autoscalers';

const scaler = (apiVersion, kind, scaleTargetRef) => ({
  ref: { apiVersion, kind, namespace: 'shop', name: 'scaler' },
  body: { spec: { scaleTargetRef } },
});
const hpa = (target) => scaler('autoscaling/v2', 'HorizontalPodAutoscaler', target);

test.each([
  [
    'the target of a HorizontalPodAutoscaler',
    hpa({ apiVersion: 'example.com/v1', kind: 'Pool', name: 'db' }),
    ['example.com/Pool/shop/db'],
  ],
  [
    "a Deployment, if KEDA's target has no kind",
    scaler('keda.sh/v1alpha1', 'ScaledObject', { name: 'web' }),
    ['apps/Deployment/shop/web'],
  ],
  ['no object, if there is no target', hpa('odd'), ['apps/Deployment/shop/']],
  ['nothing for another kind with such a field', scaler('example.com/v1', 'ScaledObject', { name: 'web' }), []],
])('an autoscaler scales %s', (_, autoscaler, ids) => {
  expect([...autoscaledIn([autoscaler]).keys()]).toEqual(ids);
});

test('an autoscaler counts as removed only if no other takes its place', () => {
  const autoscaled = autoscaledIn([hpa({ name: 'web' })], [hpa({ name: 'web' }), hpa({ name: 'worker' })]);
  expect(Object.fromEntries(autoscaled)).toEqual({
    'apps/Deployment/shop/web': 'in the chart',
    'apps/Deployment/shop/worker': 'removed',
  });
});
