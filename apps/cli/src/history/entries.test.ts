import { STORAGE_LABEL } from '@belay/api';
import { NAME_LABEL } from '@belay/flux';
import { expect, test } from 'vitest';
import { revision } from '../why/facts.fixture';
import { fingerprint, toEntries } from './entries';

const FLUX = `{apiVersion: v1, kind: ConfigMap, metadata: {name: web, labels: {${NAME_LABEL}: web}}}`;

const stored = ({ manifest = '', description = '', config = '{}' }): any => ({
  manifest,
  info: { description },
  json: { config, chart: '{"metadata":{"name":"app","version":"1.0.0"}}' },
});
const entriesOf = (...all) =>
  toEntries(all.map((each, at) => fingerprint(revision(at + 1, 'superseded', each?.labels), each && stored(each))));

test("a rollback has its target's labels, which do not tell who made it", () => {
  const rollback = { manifest: FLUX, description: 'Rollback to 2' };
  const labels = { [STORAGE_LABEL.revision]: '4' };
  const entries = entriesOf({}, { manifest: FLUX }, rollback, { labels }, { ...rollback, labels }, undefined);
  expect(entries.map(({ madeBy }) => madeBy)).toEqual(['helm', 'Flux', 'unknown', 'Belay', 'helm', 'unknown']);
});

test('values are compared by key, exactly, and whatever their order', () => {
  const [, { changes }] = entriesOf(
    { config: '{"id":9007199254740992,"list":[{"a":1,"b":2}],"a":{"b.c":1,"gone":null}}' },
    { config: '{"id":9007199254740993,"list":[{"b":2,"a":1}],"a":{"b.c":"1","new":{}}}' },
  );
  expect(changes.values).toEqual({ added: ['a.new'], changed: ['id', 'a.b\\.c'], removed: ['a.gone'] });
});
