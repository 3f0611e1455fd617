import { expect, test } from 'vitest';
import { crdFor } from '../crd';
import { decide } from './decide';

const MADE = '2030-01-01T00:00:00Z';
const entry = {
  metadata: { name: 'postgres', uid: 'entry', resourceVersion: '1', creationTimestamp: MADE },
  spec: { group: 'apps.example.com', version: 'v1', kind: 'Postgres', releasePrefix: '' },
};
const chartSchema = { ok: true, digest: 'today' };
const ESTABLISHED = { type: 'Established', status: 'True' };

function crd(metadata = {}, conditions = [{ type: 'NamesAccepted', status: 'True' }, ESTABLISHED]) {
  const made = crdFor(entry, {}, 'today');
  return {
    crd: { ...made, metadata: { ...made.metadata, creationTimestamp: MADE, ...metadata }, status: { conditions } },
  };
}
const refused = (message?) => crd({}, [ESTABLISHED, { type: 'NamesAccepted', status: 'False', message }]);
const failing = (type) => ({ chartSchema: { ok: false, type, message: 'It is broken.' } });
const forbidden = (age) => ({ mayWatch: false, now: Date.parse(MADE) + age });
const templated = (spec) => ({ entry: { ...entry, spec: { ...entry.spec, template: { spec } } } });
const decided = (change) => decide({ entry, ...crd(), chartSchema, mayWatch: true, now: Date.parse(MADE), ...change });

test.each([
  ['there is none', { crd: undefined }],
  ['the chart has changed', { chartSchema: { ...chartSchema, digest: 'tomorrow' } }],
  ['its annotations were taken off', crd({ annotations: undefined })],
])("an entry's CRD is written when %s", (_, change) => {
  expect(decided(change)).toEqual({ action: 'write', chartSchema: change.chartSchema ?? chartSchema });
});

test('an entry is rolled out once its kind is served', () => {
  expect(decided({})).toEqual({ action: 'roll out', chartSchema });
});

// prettier-ignore
test.each([
  ['its template has an unknown variable', templated({ values: { a: '${instance.nam}' } }), 'stalled InvalidTemplate', 'values.a has the unknown variable ${instance.nam}'],
  ['its template gives no Release', templated({ valuesFrom: [{ kind: 'Secret', name: '${instance.name}_' }] }), 'stalled InvalidTemplate', 'no valid spec.valuesFrom.0.name'],
  ['someone else made the CRD', crd({ labels: {} }), 'stalled KindConflict', 'the catalog did not make it'],
  ['the CRD is being deleted', crd({ deletionTimestamp: MADE }), 'retrying Progressing', 'makes it again'],
  ['its schema is broken', failing('InvalidSchema'), 'stalled InvalidSchema', 'It is broken.'],
  ['its chart is unavailable', failing('ChartUnavailable'), 'retrying ChartUnavailable', 'It is broken.'],
  ['its chart is slow to come', failing('ChartSlow'), 'retrying Progressing', 'It is broken.'],
  ['a name is taken', refused('"pg" is in use'), 'stalled KindConflict', /"pg" is in use.*choose another kind/],
  ['a name is refused without a word', refused(), 'stalled KindConflict', 'cause given'],
  ['the CRD is not established yet', crd({}, []), 'working Progressing', 'about to be served'],
  ['its permissions may still be on their way', forbidden(29_999), 'working Progressing', 'about to be served'],
  ['they have not come', forbidden(30_000), 'retrying AccessDenied', 'Check the ClusterRole'],
])('an entry says so when %s', (_, change, expected, words) => {
  const { action, status } = decided(change);
  expect(`${action} ${status.state} ${status.reason}`).toBe(`report ${expected}`);
  expect(status.message).toMatch(words);
  expect(status.isPermanent).toBe(status.reason.startsWith('Invalid') || undefined);
});
