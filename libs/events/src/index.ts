export { EventBus } from './bus';
export { checkNatsCredentials, readNatsCredentials, type NatsCredentials } from './credentials';
export { DurableConsumer, type DurableConsumerOptions } from './consumer';
export { DELIVERY_RESULTS, logFieldsOfEvent } from './deliveries';
export { EVENT_TYPES, type BelayEvent, type EventType, type ReceivedEvent } from './event';
export { EVENT_LABELS, fromKubernetesEvent } from './kubernetes-event';
export { natsUrlError } from './nats-url';
export { matchesFilter, type ObjectFilter } from './subject';
export { readTimeline } from './timeline';
