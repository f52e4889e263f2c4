import { type Outcome, runAndSummaryJson, type RunEvent, runJson, type RunStatus } from "@fnq/protocol";
import type { Partition } from "../partition.ts";
import { errorFor, type Head, labelsOf, largeBytes, type Reason, VERSION } from "../record.ts";
import { notFound, orRefuse } from "./refusals.ts";

/** The fields from which a run is described when no worker has made its outcome. Times are in milliseconds. */
export type RecordFields = [
  state: string,
  tenant: string,
  head: string,
  reason: string,
  attempts: string,
  acceptedAt: string,
  startedAt: string,
  endedAt: string,
];

/** A run's record, as lua/read.lua gives it. */
export class StoredRun {
  readonly version: string;
  readonly fields: RecordFields;
  /** What its worker made, or the size of that. */
  readonly outcome: string;
  readonly eventBytes: number;
  /** How many tool calls it has made, and their size. */
  readonly calls: number;
  readonly callBytes: number;
  /** The numbers of its calls that have no answer, and their size. */
  readonly pending: string[];
  readonly pendingBytes: number;
  /** These two are empty if they are large, or were not asked for. */
  readonly events: string;
  readonly pendingJson: string;
  readonly heldUp: boolean;

  constructor([version = "", ...reply]: string[]) {
    this.version = version;
    this.heldUp = reply.pop() === "1";
    this.fields = reply.splice(0, 8) as RecordFields;
    const [outcome = "", eventBytes, calls, callBytes, pending, pendingBytes, events = "", pendingJson = ""] = reply;
    [this.outcome, this.events, this.pendingJson] = [outcome, events, pendingJson];
    [this.eventBytes, this.calls, this.callBytes] = [Number(eventBytes), Number(calls), Number(callBytes)];
    this.pending = pending?.match(/\d+/g) ?? [];
    this.pendingBytes = pending ? Number(pendingBytes) : 0;
  }

  get tenant(): string {
    return this.fields[1];
  }

  get ended(): boolean {
    return !["queued", "running"].includes(statusOf(this.fields[0]));
  }
}

/** A run as it stood when it was read. A large one is not fetched until there is room for it. */
export interface RunView {
  readonly id: string;
  /** The tenant's key. */
  readonly tenant: string;
  readonly ended: boolean;
  /** It has tool calls that nobody has answered. */
  readonly asking?: boolean;
  /** It cannot end until the caller has collected some of its tenant's outcomes. Known only for a watched run. */
  readonly heldUp?: boolean;
  /** How many runs like it make a good slice. Known only for an outcome that was published. */
  sliceSize?: number;
  /** Its JSON, if that is small. */
  readonly text: string | undefined;
  /** About the size of its JSON. */
  readonly bytes: number;
  load(): Promise<string | Buffer>;
}

const statusOf = (state: string): RunStatus =>
  state === "waiting" || state === "dispatched" ? "queued" : (state as RunStatus);

export function parseEvents(lines: string | Buffer): RunEvent[] {
  return String(lines)
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line) as RunEvent);
}

/** The run and its summary as JSON, put together from its record and its events. */
export function describeRecord(id: string, fields: RecordFields, events: RunEvent[], now: number): [string, string] {
  const [state, tenant, headText, reason, attempts, acceptedAt, startedAt, endedAt] = fields;
  const [head, status] = [JSON.parse(headText) as Head, statusOf(state)];
  const end = Number(endedAt) || now;
  const start = (status !== "queued" && Number(startedAt)) || end;
  const error = reason ? errorFor(reason as Reason, head) : undefined;
  const outcome: Outcome = { error, stdout: "", runMs: end - start, cpuMs: 0 };
  if (head.profile === "agent") outcome.yielded = [];
  for (const event of events) {
    if (event.type === "log") outcome.stdout += event.text.slice(Math.max(outcome.stdout.length - event.offset, 0));
    else outcome.yielded?.push(event.value);
  }
  const createdAt = Number(acceptedAt);
  const facts = { id, timeoutMs: head.timeoutMs, attempts: Number(attempts), queuedMs: start - createdAt, createdAt };
  return runAndSummaryJson({ ...facts, labels: labelsOf(tenant, head) }, outcome, status);
}

export function viewOfText(id: string, tenant: string, ended: boolean, text: string): RunView {
  return { id, tenant, ended, text, bytes: text.length, load: async () => text };
}

/** `field` is the outcome that a worker made, or its size. */
export function viewOfOutcome(partition: Partition, id: string, tenant: string, field: string): RunView {
  const bytes = largeBytes(field);
  if (bytes === undefined) return viewOfText(id, tenant, true, field);
  const load = async (): Promise<Buffer> =>
    (await partition.readValue(partition.keys.value(id, "outcome"), bytes)) ?? Promise.reject(notFound(id));
  return { id, tenant, ended: true, text: undefined, bytes, load: () => orRefuse(partition, load) };
}

/** `stored` must have been read with its events from their start. */
export function viewOfRecord(partition: Partition, id: string, stored: StoredRun, now: number): RunView {
  const { version, tenant, ended, outcome, eventBytes, events, pending, pendingJson, heldUp } = stored;
  if (version !== VERSION) throw new Error(`Run ${id} has record version ${version}, from a later release of fnq.`);
  if (outcome) return viewOfOutcome(partition, id, tenant, outcome);

  const asking = pending.length > 0;
  const describe = (lines: string | Buffer, calls: string): string => {
    const [json] = describeRecord(id, stored.fields, parseEvents(lines), now);
    return calls ? `${json.slice(0, -1)},"pendingCalls":[${calls}]}` : json;
  };
  if ((events || eventBytes === 0) && (pendingJson || !asking))
    return { ...viewOfText(id, tenant, ended, describe(events, pendingJson)), asking, heldUp };
  // If the run ends meanwhile these may go. It is then shown as it stood, without them.
  const load = async (): Promise<string> => {
    const lines = events || (eventBytes > 0 && (await partition.readValue(partition.keys.events(id), eventBytes)));
    return describe(lines || "", pendingJson || (await readCalls(partition, id, pending)).filter(Boolean).join());
  };
  const bytes = eventBytes + stored.pendingBytes;
  return { id, tenant, ended, asking, heldUp, text: undefined, bytes, load: () => orRefuse(partition, load) };
}

/** The JSON of each of these tool calls, or null for one that is no longer kept. */
export async function readCalls(partition: Partition, id: string, numbers: string[]): Promise<(string | null)[]> {
  return numbers.length === 0 ? [] : partition.answer(partition.redis.hmget(partition.keys.calls(id), ...numbers));
}

/** A request that has just been stored. */
export interface Accepted {
  head: Head;
  acceptedAt: number;
}

export function queuedRun(id: string, tenant: string, { head, acceptedAt }: Accepted): RunView {
  const facts = { id, timeoutMs: head.timeoutMs, attempts: 0, queuedMs: 0, createdAt: acceptedAt };
  const text = runJson({ ...facts, labels: labelsOf(tenant, head) }, { stdout: "", runMs: 0, cpuMs: 0 }, "queued");
  return viewOfText(id, tenant, false, text);
}

/** The runs of a batch that has just been stored, some at a time. */
export function* queuedItems(batch: string, tenant: string, accepted: Accepted, total: number): Generator<RunView[]> {
  for (let at = 0; at < total; at += 100) {
    const length = Math.min(100, total - at);
    yield Array.from({ length }, (_, offset) => queuedRun(`${batch}-${at + offset}`, tenant, accepted));
  }
}
