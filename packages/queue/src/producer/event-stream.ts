import { jsonMembers, scanJson } from "@fnq/json";
import { MiB, type RunEvent } from "@fnq/protocol";
import type { Partition } from "../partition.ts";
import type { Inbox } from "./inbox.ts";
import { notFound, orRefuse } from "./refusals.ts";
import { parseEvents, readCalls, type RunView, type StoredRun } from "./run-view.ts";

const CALLS_AT_ONCE = 8;

export interface StreamedEvent {
  /** How much of stdout, and how many yielded values and tool calls, the stream has given by the end of this event. */
  id: string;
  type: "log" | "yield" | "call" | "done";
  /** JSON text. */
  data: string;
  /** With `done`. */
  run?: RunView;
}

export interface EventsWanted {
  caller: string;
  id: string;
  lastEventId: string | undefined;
  signal: AbortSignal;
  /** Resolves when there is room in this process for so much of the tenant's, in place of what the stream had. */
  hold(tenant: string, bytes: number): Promise<void>;
}

/** How far a reader has got. Counting by content keeps a repeated run from saying anything twice. */
class Position {
  #chars: number;
  #yields: number;
  calls: number;

  constructor(lastEventId: string | undefined) {
    const [, chars = 0, yields = 0, calls = 0] = /^(\d+)-(\d+)(?:-(\d+))?/.exec(lastEventId ?? "") ?? [];
    this.#chars = Number(chars);
    this.#yields = Number(yields);
    this.calls = Number(calls);
  }

  get id(): string {
    return `${this.#chars}-${this.#yields}${this.calls ? `-${this.calls}` : ""}`;
  }

  /** What is new in these events. */
  *pass(events: RunEvent[]): Generator<StreamedEvent> {
    for (const event of events) {
      if (event.type === "yield") {
        if (event.index < this.#yields) continue;
        this.#yields = event.index + 1;
        yield { id: this.id, type: "yield", data: `{"value":${event.value}}` };
      } else if (event.offset + event.text.length > this.#chars) {
        const text = event.text.slice(Math.max(this.#chars - event.offset, 0));
        this.#chars = event.offset + event.text.length;
        yield { id: this.id, type: "log", data: JSON.stringify({ text }) };
      }
    }
  }
}

/** A short run stores no events, and no run stores its last ones: they are in the outcome. */
function eventsIn(run: string): RunEvent[] {
  const members = jsonMembers(run);
  const { children = [] } = scanJson(members.get("yielded") ?? "[]", { kind: "array" });
  const yields = children.map(({ text }, index): RunEvent => ({ type: "yield", index, value: text }));
  return [...yields, { type: "log", offset: 0, text: JSON.parse(members.get("stdout") ?? '""') as string }];
}

/** A run's events from the start, or from after `lastEventId`. Throws before the first if there is no such run. */
export async function openEvents(inbox: Inbox, wanted: EventsWanted): Promise<AsyncGenerator<StreamedEvent>> {
  const { caller, id, lastEventId, signal, hold } = wanted;
  let news = Promise.withResolvers<void>();
  const stopListening = inbox.listen(caller, id, () => news.resolve());
  signal.addEventListener("abort", () => {
    stopListening();
    news.resolve();
  });

  let [bytesRead, callBytesRead] = [0, 0];
  /** The events that have been stored since the last call. Nothing, if the run is gone. */
  async function readOn(): Promise<{ partition: Partition; stored: StoredRun; events: RunEvent[] } | undefined> {
    const { partition, stored } = await inbox.readStored(caller, id, "events", bytesRead);
    if (!stored) return undefined;
    const unread = Math.max(stored.eventBytes - bytesRead, 0);
    let lines: string | Buffer = stored.events;
    if (unread > 0 && !lines) {
      await hold(stored.tenant, unread);
      lines =
        (await orRefuse(partition, () => partition.readValue(partition.keys.events(id), unread, bytesRead))) ?? "";
    }
    if (lines) bytesRead += unread;
    return { partition, stored, events: parseEvents(lines) };
  }

  async function* newCalls(partition: Partition, stored: StoredRun, position: Position): AsyncGenerator<StreamedEvent> {
    while (position.calls < stored.calls) {
      const length = Math.min(stored.calls - position.calls, CALLS_AT_ONCE);
      const numbers = Array.from({ length }, (_, offset) => String(position.calls + offset + 1));
      await hold(stored.tenant, Math.min(stored.callBytes - callBytesRead, length * MiB));
      const calls = await readCalls(partition, id, numbers).catch(() => undefined);
      // While Redis is away, the next read comes back to them.
      if (!calls) return;
      for (const data of calls) {
        position.calls++;
        callBytesRead += data?.length ?? 0;
        if (data) yield { id: position.id, type: "call", data };
      }
    }
  }

  async function* finish(position: Position): AsyncGenerator<StreamedEvent> {
    const run = await inbox.read(caller, id);
    if (!run) return;
    await hold(run.tenant, run.bytes);
    const data = String(await run.load());
    yield* position.pass(eventsIn(data));
    yield { id: `${position.id}-done`, type: "done", data, run };
  }

  async function* follow(): AsyncGenerator<StreamedEvent> {
    const position = new Position(lastEventId);
    while (latest && !signal.aborted) {
      yield* position.pass(latest.events.splice(0));
      yield* newCalls(latest.partition, latest.stored, position);
      if (latest.stored.ended) return yield* finish(position);
      await hold("", 0);
      await news.promise;
      news = Promise.withResolvers();
      // While Redis is away the stream goes on.
      latest = await readOn().catch(() => latest);
    }
  }

  let latest = await readOn();
  if (!latest) throw notFound(id);
  return follow();
}
