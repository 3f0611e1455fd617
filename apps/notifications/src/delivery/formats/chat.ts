// Charts and users choose much of a message's text, so all of it goes where the chat service parses nothing.
import { LOCAL_CLUSTER, WARNING_EVENTS } from '@belay/api';
import { formatKey } from '@belay/k8s';
import { cut } from '../../text';
import type { Message } from '../message';

/** The most characters that Block Kit takes. */
const SLACK_LIMITS = { header: 150, section: 3000, field: 2000 };

function factsOf({ cluster, target, release, revision, reason, cause, time, end }: Message): [string, string][] {
  const facts = {
    Cluster: cluster ?? LOCAL_CLUSTER,
    'Target cluster': target ?? (release?.cluster === LOCAL_CLUSTER ? undefined : release?.cluster),
    'Helm release': release && `${formatKey(release)}${revision === undefined ? '' : `, revision ${revision}`}`,
    Reason: cause && cause !== reason ? `${reason} (${cause})` : reason,
    // A message can come late, after an outage.
    Time: new Date(end?.time ?? time).toISOString().replace(/\.\d+Z$/, 'Z'),
  };
  return Object.entries(facts).filter((fact): fact is [string, string] => Boolean(fact[1]));
}

/** The body for an incoming webhook. */
export function slack(message: Message): unknown {
  const escape = (text: string): string =>
    text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  // Slack refuses a text object that is empty.
  const plain = (text: string, limit: number): unknown => ({
    type: 'plain_text',
    text: escape(cut(text.trim() || '-', limit, (start) => escape(start).length)),
    emoji: false,
  });
  const { title, text, nextStep, cluster } = message;
  const fields = factsOf(message).map(([name, value]) => plain(`${name}: ${value}`, SLACK_LIMITS.field));
  return {
    // This is what a push notification shows.
    text: escape(cluster ? `${title} in ${cluster}` : title),
    mrkdwn: false,
    parse: 'none',
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: 'header', text: plain(title, SLACK_LIMITS.header) },
      { type: 'section', text: plain(text, SLACK_LIMITS.section), fields },
      { type: 'section', text: plain(`Next step: ${nextStep}`, SLACK_LIMITS.section) },
    ],
  };
}

/** The body for a Workflows webhook. A TextBlock and a FactSet would read Markdown, and a TextRun does not. */
export function teams(message: Message): unknown {
  // The functions DATE and TIME are evaluated even in a TextRun.
  const run = (text: string, style?: object): unknown => ({
    type: 'TextRun',
    text: text.replace(/\{\{(?=DATE|TIME)/g, '{{ ') || '-',
    ...style,
  });
  const line = (spacing: string, ...inlines: unknown[]): unknown => ({ type: 'RichTextBlock', spacing, inlines });
  const fact = (spacing: string, name: string, value: string): unknown =>
    line(spacing, run(`${name}: `, { weight: 'bolder' }), run(value));
  const { title, text, nextStep, type, end } = message;
  const color = end ? 'good' : WARNING_EVENTS.includes(type) ? 'attention' : 'default';
  const body = [
    line('default', run(title, { size: 'medium', weight: 'bolder', color })),
    line('default', run(text)),
    ...factsOf(message).map(([name, value], index) => fact(index === 0 ? 'default' : 'none', name, value)),
    fact('default', 'Next step', nextStep),
  ];
  const card = {
    $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
    type: 'AdaptiveCard',
    version: '1.2',
    msteams: { width: 'Full' },
    body,
  };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content: card }],
  };
}
