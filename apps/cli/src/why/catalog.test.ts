import { INSTANCE_ANNOTATION, INSTANCE_LABEL } from '@belay/api';
import { expect, test } from 'vitest';
import { CommandLines } from '../command-lines';
import { explain } from './explain';
import { facts, release } from './facts.fixture';

const link = { [INSTANCE_LABEL.group]: 'example.com', [INSTANCE_LABEL.kind]: 'Site', [INSTANCE_LABEL.name]: 'blog' };
const ENTRY = 'kubectl edit catalogentries.belay.dev site';

function why(type, labels = link) {
  const metadata = { labels, annotations: { [INSTANCE_ANNOTATION.uid]: 'uid' } };
  const known = {
    release: release({
      reason: 'Failed',
      cause: { type },
      metadata,
      spec: { chart: { catalogRef: { name: 'site' } } },
    }),
  };
  const { actions, details } = explain(facts(known), new CommandLines([]));
  return { commands: actions.flatMap(({ commands }) => commands), details };
}

test.for([
  ['HelmFailed', 'kubectl edit site.example.com blog -n shop'],
  ['NotAdopted', 'kubectl delete site.example.com blog -n shop'],
  ['ChartUnavailable', ENTRY],
  ['PermissionMissing', ENTRY],
  ['ObjectExists', ENTRY],
])(
  "for a catalog's Release with the cause %s, the advice is not an edit that the catalog would undo",
  ([type, command]) => {
    expect(why(type).commands).toContain(command);
    expect(why(type).commands.join('\n')).not.toMatch(/(edit|delete) releases|takeOver/);
  },
);

test('a Release whose instance is gone says so, and is edited itself', () => {
  const { commands, details } = why('HelmFailed', { ...link, [INSTANCE_LABEL.missing]: 'true' });
  expect(commands).toContain('kubectl edit releases.belay.dev web -n shop');
  const text = 'chart of CatalogEntry site, made for Site.example.com blog, which is gone';
  expect(details).toContainEqual({ label: 'Catalog', text });
});
