import type { App } from '@belay/controller';
import { EVENT_TYPES } from '@belay/events';
import { report } from './actions/report';
import { decide } from './decide';
import { observe } from './observe';

export function startNotifications(app: App): void {
  // One replica gets each event. It can come twice, late or out of order, and comes again if the handler throws.
  app.consume({
    name: 'events',
    types: EVENT_TYPES,
    async handle(event, { signal, log }) {
      const facts = await observe(app.client, event, signal);
      report(log, event, decide(facts));
    },
  });
}
