import type { Notification } from '@belay/api';
import type { Message, ReceiverRequest } from '../message';
import { alertmanager } from './alertmanager';
import { slack, teams } from './chat';
import { cloudEvents } from './cloudevents';

type Format = (messages: readonly Message[], address: URL, now: number) => ReceiverRequest[];

export const FORMATS: Record<Notification['spec']['format'], Format> = {
  Slack: (messages, url) => messages.map((message) => ({ url, body: slack(message) })),
  Teams: (messages, url) => messages.map((message) => ({ url, body: teams(message) })),
  CloudEvents: cloudEvents,
  Alertmanager: alertmanager,
};
