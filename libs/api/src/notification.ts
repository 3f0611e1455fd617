import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';
import type { Definition } from './definition';
import { EVENT_TYPES, type EventType } from './event-types';
import { conditionsSchema, objectName, ready, timestamp } from './fields';
import { labelSelectorSchema } from './label-selector';
import { API_VERSION } from './names';
import { releaseIdSchema } from './ownership';

/** The reasons of a Notification's `Ready` condition, and what each means. */
export const NOTIFICATION_REASONS = {
  Active: 'The Secret can be used, and the last delivery, if there was one, succeeded.',
  InvalidSecret: 'The Secret is missing, or its `address` or `token` cannot be used. Messages wait.',
  DeliveryFailed: 'The last delivery failed. Messages wait, and are tried again.',
  AccessDenied: '`allNamespaces` is set in a namespace that is not trusted. It hears only of its own.',
  TooManyProblems: 'It follows as many problems as it can. Further ones are reported as others end.',
} as const;

export type NotificationReason = keyof typeof NOTIFICATION_REASONS;

const specSchema = z.object({
  format: z.enum(['Slack', 'Teams', 'Alertmanager', 'CloudEvents']).describe('What the receiver takes.'),
  secretRef: z
    .object({ name: objectName.describe('Its name.') })
    .describe('A Secret of this namespace, with the keys `address` and, for a bearer token, `token`.'),
  events: z
    .array(z.enum(EVENT_TYPES))
    .min(1)
    .max(64)
    .optional()
    .describe('The types of event to deliver. By default the warnings. The end of a problem comes with its start.'),
  selector: labelSelectorSchema.optional().describe('The labels of the objects to hear of. By default all.'),
  allNamespaces: z
    .boolean()
    .default(false)
    .describe('Whether to hear of every namespace, and of CatalogEntries. Only for a trusted namespace.'),
});

// It is no enum, so that an older replica can still read what a newer one has queued.
const eventType = z.string().describe('The type of event.') as z.ZodType<EventType>;

const subjectSchema = z.object({
  kind: z.string().describe('Its kind.'),
  namespace: z.string().optional().describe('Its namespace, if its kind has one.'),
  name: z.string().describe('Its name.'),
  uid: z.string().describe('Its UID.'),
});

const eventSchema = z.object({
  id: z.string().describe('Stays the same if the message is sent again.'),
  type: eventType,
  time: timestamp.describe('When it happened.'),
  object: subjectSchema.describe('What it is about.'),
  release: releaseIdSchema.optional().describe('The Helm release.'),
  revision: z.number().int().optional().describe('Its revision.'),
  reason: z.string().describe('The cause, in one word.'),
  message: z.string().describe('The cause, for people.'),
  refusedAt: timestamp.optional().describe('When the receiver last refused this message, which then goes last.'),
});

const problemSchema = eventSchema.extend({
  cause: z.string().optional().describe('The type of its cause.'),
  isDue: z.boolean().describe('Whether its message is still to be sent.'),
  isTold: z.boolean().describe('Whether the receiver knows of it. If neither is set, it is followed in silence.'),
  reported: z
    .object({
      generation: z.number().int().describe("The object's generation at the last message."),
      digest: z.string().describe('A hash of the text of that message.'),
      reasons: z.array(z.string()).describe('The reasons of all its messages.'),
    })
    .optional()
    .describe("Tells another failure from a retry. It is absent until the object's status shows the problem."),
  end: z
    .object({
      time: timestamp.describe('When.'),
      isRecovery: z.boolean().describe('Whether the object is well. Otherwise it is gone, or has another problem.'),
      reason: z.string().describe('How it ended, in one word.'),
      message: z.string().describe('How it ended, for people.'),
    })
    .optional()
    .describe('Its end, while the message about that waits.'),
});

const trackingSchema = z.object({
  generation: z.number().int().describe('The generation of the Notification that this is about.'),
  since: timestamp.describe('Events up to this time are not delivered.'),
  problems: z.array(problemSchema).describe('The problems that last, or whose end is still to be sent.'),
  events: z.array(eventSchema).describe('The other events that are still to be sent.'),
  seen: z
    .array(
      z.object({
        key: z.string().describe('A hash of what the events are about.'),
        until: timestamp.describe('Such events are repeats up to this time.'),
      }),
    )
    .describe('What has been dealt with lately.'),
  isFull: z.boolean().optional().describe('Whether problems are left out for want of room.'),
});

const statusSchema = z.object({
  observedGeneration: z.number().int().default(-1).describe('The generation that this status is about.'),
  lastDelivery: z
    .object({
      time: timestamp.describe('When.'),
      result: z.enum(['Delivered', 'Failed']).describe('Whether the receiver took it.'),
      type: eventType,
      isEnd: z.boolean().describe('Whether it told of the end of that problem.'),
      object: subjectSchema.describe('What it was about.'),
      error: z.string().optional().describe("Why it failed. It never quotes the address or the receiver's answer."),
    })
    .optional()
    .describe('The last request to the receiver.'),
  retry: z
    .object({
      at: timestamp.describe('No request is sent before this time.'),
      failures: z.number().int().describe('Failed deliveries in a row.'),
      secretVersion: z.string().describe('The resourceVersion of the Secret. Another one ends the wait.'),
    })
    .optional()
    .describe('After a failed delivery: the next try.'),
  dropped: z.number().int().optional().describe('How many messages were left out as too old or too many.'),
  sender: z.string().optional().describe('The replica that is sending. No other sends while it lives.'),
  tracking: trackingSchema
    .optional()
    .describe('The problems that are followed and the messages that wait. Its form may change.'),
  conditions: conditionsSchema,
});

const bodySchema = z.object({
  spec: specSchema.describe('What to deliver, and where.'),
  status: statusSchema.prefault({}).describe('What has been delivered, and what waits.'),
});

const notificationSchema = bodySchema.extend({ metadata: objectMetaSchema.extend({ namespace: z.string() }) });

export type Notification = z.infer<typeof notificationSchema>;
export type NotificationStatus = Notification['status'];
export type Tracking = z.infer<typeof trackingSchema>;
export type TrackedProblem = z.infer<typeof problemSchema>;
export type QueuedEvent = z.infer<typeof eventSchema>;
export type EventSubject = z.infer<typeof subjectSchema>;

export const Notifications: Kind<Notification> = {
  apiVersion: API_VERSION,
  kind: 'Notification',
  plural: 'notifications',
  namespaced: true,
  schema: notificationSchema,
};

export const notificationDefinition: Definition = {
  kind: Notifications,
  body: bodySchema.describe("Delivers Belay's events to Slack, Teams, Alertmanager or a receiver of CloudEvents."),
  columns: [
    { name: 'Format', type: 'string', jsonPath: '.spec.format' },
    { name: 'Ready', type: 'string', jsonPath: ready('status') },
    { name: 'Reason', type: 'string', jsonPath: ready('reason') },
    { name: 'Last delivery', type: 'date', jsonPath: '.status.lastDelivery.time' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Message', type: 'string', jsonPath: ready('message'), priority: 1 },
  ],
};
