import { hash } from '@belay/releases';
import { expect, test } from 'vitest';
import { CHART, releaseOf, setOf } from '../facts.fixture';
import { pinFor } from './pin';

const chart = { ...CHART, version: '1.x' };
const source = hash(chart);
const at = (version: string | undefined, more = {}) =>
  releaseOf('a', { spec: { chart: { ...CHART, version, ...more } } });
const STAYS = (version: string, offered: string) =>
  `The repository no longer has chart web ${version}, and its newest version in range is ${offered}. ` +
  `The set stays at ${version}. To go back, narrow the range of versions so that it leaves out ${version}.`;

// prettier-ignore
test.each<[string, object | undefined, string | undefined, object[], string | undefined, string?]>([
  ['a new set takes what is offered', undefined, '1.1.0', [], '1.1.0'],
  ['a newer version is taken', { source, version: '1.0.0' }, '1.1.0', [at('1.5.0')], '1.1.0'],
  ['the pin outlasts an outage', { source, version: '1.0.0' }, undefined, [], '1.0.0'],
  ['but not an edit of the chart', { source: 'other', version: '1.0.0' }, undefined, [], undefined],
  ['a repository that goes back changes nothing', { source, version: '1.2.0' }, '1.1.0', [], '1.2.0', STAYS('1.2.0', '1.1.0')],
  ['nor does it without a status', undefined, '1.1.0', [at('1.2.0'), at('1.10.0'), at('1.3.0')], '1.10.0', STAYS('1.10.0', '1.1.0')],
  ['a narrower range goes back', { source: 'other', version: '2.0.0' }, '1.1.0', [at('2.0.0')], '1.1.0'],
  ['other charts do not count', undefined, '1.1.0', [at('1.2.0', { name: 'db' }), at('1.2.0', { repository: 'oci://a.invalid' }), at(undefined)], '1.1.0'],
])('%s', (_, pinned, offered, releases, version, caveat) =>
  expect(pinFor(setOf({ status: { chart: pinned } }), chart, offered, releases)).toEqual({ pin: version && { source, version }, caveat }));
