import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { RevisionStatus } from '../../storage/history';
import type { RevisionWithPayload, DecodedHistory } from '../decoded-history';
import { explainProblem } from '../messages';
import { amendmentFor } from '../repair';
import { historyFromPayloads, diagnose, followUp } from './diagnose';

const OLD = { apiVersion: 'example.com/v1', kind: 'Widget' };

/** `payload`, or `payload as label`. A `!` in front has its manifest name the removed API. */
function decodedHistory(...entries: string[]): DecodedHistory {
  const revisions = entries.map((entry, at): RevisionWithPayload => {
    const [status, label = status] = entry.replace('!', '').split(' as ') as RevisionStatus[];
    const release = { namespace: 'shop', name: 'web' };
    const revision = {
      release,
      number: at + 1,
      status: label!,
      labels: {},
      uid: `${at}`,
      resourceVersion: '1',
      createdAt: '2026-01-01T00:00:00Z',
    };
    if (entry.startsWith('damaged')) return { revision, reading: { state: 'undecodable', cause: 'it is not JSON' } };
    if (entry.startsWith('huge')) return { revision, reading: { state: 'too large' } };
    return { revision, reading: { state: 'read', status: status!, apis: entry.startsWith('!') ? [OLD] : [] } };
  });
  return { revisions, removedApis: [OLD] };
}

const found = (facts: DecodedHistory) => diagnose(facts).map(({ revision, type }) => `${revision.number} ${type}`);

test.each([
  [[], [], 'install'],
  [['superseded', 'deployed'], [], 'upgrade'],
  [['deployed', 'failed'], [], 'upgrade'],
  [['failed'], [], 'install'],
  [['superseded', '!uninstalled'], [], 'install'],
  [['pending-upgrade', 'deployed'], [], 'upgrade'],
  [['deployed', 'unknown'], [], 'upgrade'],
  [['huge as deployed'], [], 'upgrade'],
  [['pending-install'], ['1 unfinished'], 'install'],
  [['deployed', 'pending-upgrade'], ['2 unfinished'], 'upgrade'],
  [['deployed', 'pending-rollback'], ['2 unfinished'], 'upgrade'],
  [['superseded', 'uninstalling'], ['2 unfinished'], 'upgrade'],
  [['unknown'], ['1 unfinished'], 'install'],
  [['deployed', 'pending-upgrade as deployed'], ['2 unfinished'], 'upgrade'],
  [['deployed as pending-upgrade'], ['1 mislabelled'], 'upgrade'],
  [['deployed as superseded', 'failed'], ['1 mislabelled'], 'upgrade'],
  [['superseded as deployed', 'deployed'], ['1 mislabelled'], 'upgrade'],
  [['superseded as failed', 'deployed'], [], 'upgrade'],
  [['superseded', 'deployed', 'failed as pending-upgrade'], ['3 mislabelled'], 'upgrade'],
  [['superseded', 'superseded', 'uninstalled'], [], 'install'],
  [['deployed', 'deployed', 'deployed', 'failed'], ['1 deployed twice', '2 deployed twice'], 'upgrade'],
  [['deployed as superseded', 'deployed'], ['1 deployed twice'], 'upgrade'],
  [['damaged as deployed'], ['1 undecodable'], 'install'],
  [['damaged as deployed', 'deployed'], ['1 undecodable'], 'upgrade'],
  [['deployed', 'pending-upgrade', 'damaged as failed'], ['2 unfinished', '3 undecodable'], 'upgrade'],
  [['!superseded', 'deployed'], [], 'upgrade'],
  [['!deployed', '!failed', '!failed'], ['1 removed API', '3 removed API'], 'upgrade'],
  [['!superseded', 'damaged as deployed'], ['1 removed API', '2 undecodable'], 'upgrade'],
  [['!uninstalling'], ['1 unfinished', '1 removed API'], 'install'],
])('the history %j has the problems %j, and goes on with an %s', (entries, problems, command) => {
  expect(found(decodedHistory(...entries))).toEqual(problems);
  expect(followUp(decodedHistory(...entries))).toBe(command);
});

test.each([
  ['an upgrade began when its revision was made', 'pending-upgrade', 5, Date.parse('2026-01-01T00:00:00Z')],
  ['an uninstall began when its payload says', 'uninstalling', 5, 5],
  ["one that does not say is too late to be any run of Belay's", 'uninstalling', undefined, Infinity],
])('%s', (_, entry, deletedAt, startedAt) => {
  const facts = decodedHistory(entry);
  Object.assign(facts.revisions[0].reading, { deletedAt });
  expect(diagnose(facts)).toMatchObject([{ startedAt }]);
});

test('the status comes from the payload, and from the label only if Belay cannot read the payload', () => {
  const history = historyFromPayloads(decodedHistory('deployed as failed', 'huge as superseded'));
  expect(history.map(({ number, status }) => `${number} ${status}`)).toEqual(['1 deployed', '2 superseded']);
});

const status = fc.constantFrom(
  'deployed',
  'superseded',
  'failed',
  'uninstalled',
  'uninstalling',
  'pending-install',
  'pending-upgrade',
  'unknown',
);
const anyEntry = fc
  .tuple(fc.constantFrom('', '!'), fc.oneof(status, status, fc.constant('damaged')), status, fc.boolean())
  .map(([mark, payload, label, isAlike]) =>
    payload === 'damaged' ? `damaged as ${label}` : `${mark}${payload} as ${isAlike ? payload : label}`,
  );

test('one round of repairs leaves any history healthy, and deletes only what cannot be decoded', () => {
  fc.assert(
    fc.property(fc.array(anyEntry, { maxLength: 5 }), (entries) => {
      const before = decodedHistory(...entries);
      const problems = diagnose(before);
      const revisions = before.revisions.flatMap(({ revision, reading }): RevisionWithPayload[] => {
        const own = problems.filter((problem) => problem.revision === revision);
        if (own.some(({ type }) => type === 'undecodable') || reading.state !== 'read') return [];
        const { status, manifest } = amendmentFor(own);
        return [
          {
            revision: { ...revision, status: status ?? revision.status },
            reading: { ...reading, status: status ?? reading.status, apis: manifest ? [] : reading.apis },
          },
        ];
      });
      expect(revisions).toHaveLength(entries.filter((entry) => !entry.startsWith('damaged')).length);
      expect(found({ ...before, revisions })).toEqual([]);
      expect(revisions.filter(({ revision }) => revision.status === 'deployed').length).toBeLessThanOrEqual(1);
      expect(followUp({ ...before, revisions })).toBe(followUp(before));
    }),
    { numRuns: 500 },
  );
});

test('a name from a payload cannot steer a terminal', () => {
  const [problem] = diagnose(decodedHistory('pending-install'));
  const { cause } = explainProblem({ ...problem!, hook: 'hook \x1b[2Jx\ny' } as any);
  expect(cause).toContain('hook x; y');
});
