export { Consumer, type ConsumerOptions } from "./consumer/consumer.ts";
export type { LeasedRun } from "./consumer/leased-run.ts";
export { Keyring } from "./keyring.ts";
export type { StreamedEvent } from "./producer/event-stream.ts";
export { type Origin, Producer, type QueueFigures, type Ticket } from "./producer/producer.ts";
export type { Wait } from "./producer/wait.ts";
export { givenNames, type Head, type Incident } from "./record.ts";
export type { QueueObserver, RedisTarget, StoreOptions } from "./store.ts";
