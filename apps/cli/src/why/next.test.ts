import { ROLLBACK_ANNOTATION } from '@belay/api';
import { rollbackAnnotation } from '@belay/releases';
import { expect, test } from 'vitest';
import { CommandLines } from '../command-lines';
import { explain } from './explain';
import { facts, release } from './facts.fixture';

const why = (known) => explain(facts(known), new CommandLines([]));
const metadata = { annotations: { [ROLLBACK_ANNOTATION]: rollbackAnnotation(release(), 1, 0) } };
const WORKING = { reason: 'Progressing', state: 'working' };
const on = (name) => ({ dependsOn: [{ name }] });
const waitsFor = (name) => ({ reason: 'DependencyNotReady', cause: { type: 'DependencyNotReady' }, spec: on(name) });

test.each([
  ['an approval', { ...waitsFor('db'), revision: 1, spec: { approval: 'Manual' } }, 'waits for an approval first'],
  ['a failed rollback', { reason: 'RollbackFailed', state: 'stalled', metadata }, 'or another rollback'],
  ['a rollback while suspended', { ...WORKING, spec: { suspend: true }, metadata }, 'goes on with the rollback'],
])('what comes next takes account of %s', (_, fields, next) => {
  expect(why({ release: release(fields) }).next).toContain(next);
});

const waiting = release({ name: 'api', ...waitsFor('db') });
const ready = release({ name: 'api', state: 'ready', reason: 'Deployed', spec: on('db') });

test.each([
  ['one that is missing', waiting, 'missing', /ends at Release shop\/db, which does not exist/],
  ['one that the user may not read', waiting, 'unreadable', /you may not read/],
  [
    'a rollout behind one that is Ready',
    ready,
    release({ name: 'db', ...WORKING }),
    /shop\/db, which is at Progressing/,
  ],
  ['no failure behind one that is Ready', ready, release({ name: 'db', reason: 'UpgradeFailed' }), /^It happened.$/],
  ['nothing in a cycle', waiting, release({ name: 'db', ...waitsFor('web') }), /^It happened.$/],
])('a chain of dependencies ends at %s', (_, api, db, cause) => {
  const web = release(waitsFor('api'));
  const dependencies = new Map(Object.entries({ 'shop/web': web, 'shop/api': api, 'shop/db': db }));
  expect(why({ release: web, dependencies }).cause).toMatch(cause);
});
