import { expect, test } from 'vitest';
import { anEnd, aProblem, at, failing, MINUTE, NOW, WEB } from '../../fixtures';
import { toMessage } from '../message';
import { FORMATS } from '.';

const HOSTILE =
  '<!channel> <@U1> <https://x.example|y> & *b* :boom: [x](https://x.example) <at>A</at> {{DATE(2030-01-02T03:00:00Z)}} \u202e\u001b';
const release = { cluster: 'uid-of-kube-system', namespace: 'shop', name: 'site' };
const entry = aProblem({ message: HOSTILE, release, revision: 3, cause: 'HookFailed' });
const start = toMessage({ phase: 'start', entry }, { object: WEB, target: 'edge-1', findings: {} }, 'prod eu');
const end = toMessage({ phase: 'end', entry, end: anEnd() }, undefined, 'prod eu');
const url = new URL('https://receiver.example/hook');
const bodyOf = (format, message): any => JSON.parse(JSON.stringify(FORMATS[format]([message], url, NOW)[0].body));

const longest = toMessage(
  { phase: 'start', entry: { ...entry, object: { ...WEB, name: 'n'.repeat(253) } } },
  { object: WEB, findings: { 'release.failed': failing({ message: '&😀'.repeat(20_000) }) } },
  undefined,
);

const slackTexts = ({ blocks }) => blocks.flatMap(({ text, fields = [] }) => [text, ...fields]);

test('Slack gets only plain text, with its control characters escaped', () => {
  const body = bodyOf('Slack', start);
  expect(JSON.stringify(body)).not.toMatch(/[<>\u202e]|u001b|&(?!amp;|lt;|gt;)/);
  for (const text of slackTexts(body)) expect(text).toMatchObject({ type: 'plain_text', emoji: false });
  expect(body).toMatchObject({ text: 'Release shop/web failed in prod eu', mrkdwn: false, unfurl_links: false });
  expect(slackTexts(body).map(({ text }) => text)).toEqual([
    'Release shop/web failed',
    expect.stringContaining('&lt;!channel&gt; &lt;@U1&gt;'),
    'Cluster: prod eu',
    'Target cluster: edge-1',
    'Helm release: shop/site, revision 3',
    'Reason: UpgradeFailed (HookFailed)',
    'Time: 2030-01-02T02:59:59Z',
    'Next step: Run: belay why web -n shop',
  ]);
});

test("the longest message is within Slack's and Teams' limits, and is cut between characters", () => {
  const [header, section] = slackTexts(bodyOf('Slack', longest)).map(({ text }) => text);
  expect(header).toHaveLength(150);
  expect(section.length).toBeLessThanOrEqual(3000);
  expect(section).toMatch(/^(&amp;|😀){800,}…$/u);
  expect(Buffer.byteLength(JSON.stringify(bodyOf('Teams', longest)))).toBeLessThan(28_000);
  expect(slackTexts(bodyOf('Slack', { ...start, text: ' ' }))[1].text).toBe('-');
});

test('Teams gets an Adaptive Card whose text is all in TextRuns', () => {
  const { type, attachments } = bodyOf('Teams', start);
  const [{ contentType, content }] = attachments;
  expect([type, contentType, content.type]).toEqual([
    'message',
    'application/vnd.microsoft.card.adaptive',
    'AdaptiveCard',
  ]);
  const runs = content.body.flatMap(({ inlines }) => inlines);
  expect(new Set([...content.body, ...runs].map((element) => element.type))).toEqual(
    new Set(['RichTextBlock', 'TextRun']),
  );
  const text = runs.map((run) => run.text).join('');
  for (const part of ['[x](https://x.example)', '{{ DATE(', 'Cluster: prod eu', 'belay why web'])
    expect(text).toContain(part);
});

test('an alert is resolved with the labels that it fired with', () => {
  const [[firing], [resolved]] = [start, end].map((message) => bodyOf('Alertmanager', message));
  expect(firing).toMatchObject({ startsAt: entry.time, endsAt: at(10 * MINUTE) });
  expect(firing.labels).toEqual({ alertname: 'BelayReleaseFailed', severity: 'warning', cluster: 'prod eu', ...WEB });
  expect([resolved.labels, resolved.startsAt, resolved.endsAt]).toEqual([firing.labels, entry.time, at(0)]);
});

test.each(['/am', '/am/', '/am/api/v2', '/am/api/v2/alerts/'])('alerts for %s go to its API, 100 at a time', (path) => {
  const requests = FORMATS.Alertmanager(Array(101).fill(start), new URL(path, url), NOW);
  expect(requests.map(({ url, body }: any) => `${url.pathname} ${body.length}`)).toEqual([
    '/am/api/v2/alerts 100',
    '/am/api/v2/alerts 1',
  ]);
});

test('the CloudEvent of an end is another event, which names the first', () => {
  const source = '/belay/clusters/prod%20eu';
  expect(bodyOf('CloudEvents', start)).toMatchObject({
    id: 'problem',
    source,
    type: 'dev.belay.release.failed',
    subject: 'Release/shop/web',
    data: { cluster: 'prod eu', targetCluster: 'edge-1' },
  });
  expect(bodyOf('CloudEvents', end)).toMatchObject({
    id: 'problem-end',
    type: 'dev.belay.release.recovered',
    time: at(0),
    data: { reason: 'Deployed', ends: { id: 'problem', type: 'dev.belay.release.failed' } },
  });
});

test('the end of a halt does not claim that the rollout has succeeded', () => {
  const halt = aProblem({ type: 'rollout.halted', object: { kind: 'CatalogEntry', name: 'db', uid: '' } });
  const { title } = toMessage({ phase: 'end', entry: halt, end: anEnd() }, undefined, undefined);
  expect(title).toBe('CatalogEntry db goes on with its rollout');
});

test('a name in the next step cannot become a command of its own', () => {
  const object = { kind: 'Role', namespace: 'shop', name: 'a; id', uid: '' };
  const { nextStep } = toMessage({ phase: 'event', entry: { ...entry, object } }, undefined, undefined);
  expect(nextStep).toBe("Run: kubectl describe role 'a; id' -n shop");
});
