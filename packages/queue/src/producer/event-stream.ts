import { jsonMembers, scanJson } from "@fnq/json";
import type { RunEvent } from "@fnq/protocol";
import type { RunRecord } from "../record.ts";
import type { Inbox } from "./inbox.ts";
import { notFound } from "./wait.ts";

export interface StreamedEvent {
  /** How much of stdout, and how many yielded values, the stream has given by the end of this event. */
  id: string;
  type: "log" | "yield" | "done";
  /** JSON text. */
  data: string;
}

/** How far a reader has got. Counting by content keeps a repeated run from saying anything twice. */
class Position {
  #chars: number;
  #yields: number;

  constructor(lastEventId: string | undefined) {
    const [, chars = 0, yields = 0] = /^(\d+)-(\d+)/.exec(lastEventId ?? "") ?? [];
    this.#chars = Number(chars);
    this.#yields = Number(yields);
  }

  get id(): string {
    return `${this.#chars}-${this.#yields}`;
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
export async function openEvents(
  inbox: Inbox,
  { id, caller, lastEventId }: { id: string; caller: string; lastEventId: string | undefined },
  signal: AbortSignal,
): Promise<AsyncGenerator<StreamedEvent>> {
  let news = Promise.withResolvers<void>();
  const stopListening = inbox.listen(id, () => news.resolve());
  const stop = (): void => {
    stopListening();
    news.resolve();
  };
  signal.addEventListener("abort", stop);

  async function* follow(first: RunRecord): AsyncGenerator<StreamedEvent> {
    const position = new Position(lastEventId);
    let eventsRead = 0;
    // Null while Redis is away.
    for (let record: RunRecord | null | undefined = first; record !== undefined && !signal.aborted;) {
      yield* position.pass(record?.events ?? []);
      if (record?.ended) {
        const run = (eventsRead === 0 ? record : ((await inbox.read(id, caller)) ?? record)).json();
        yield* position.pass(eventsIn(run));
        return yield { id: `${position.id}-done`, type: "done", data: run };
      }
      eventsRead += record?.events.length ?? 0;
      await news.promise;
      news = Promise.withResolvers();
      record = await inbox.read(id, caller, "events", eventsRead).catch(() => null);
    }
  }

  const first = await inbox.read(id, caller, "events");
  if (!first) throw notFound(id);
  return follow(first);
}
