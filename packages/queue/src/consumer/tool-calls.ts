// A run's tool calls, on its worker. lua/lib/calls.lua says how they are stored.
import { MiB } from "@fnq/protocol";
import type { Argument } from "../redis/scripts.ts";
import { splitLine } from "../redis/subscriber.ts";

/** What the caller is shown at once. Further calls wait here, in their order, for some of those to be answered. */
const MOST_PENDING = { calls: 100, chars: MiB };
/** In case a message about an answer is lost, or Redis had no room for a call. */
const POLL_MS = 1000;

/** `result` is JSON text. */
export type ToolReply = { result: string } | { error: string };

interface Call {
  number: number;
  json: string;
  /** Redis has it. */
  stored: boolean;
  answer?: { place: number; reply: ToolReply };
  resolve(reply: ToolReply): void;
}

export interface ToolCallsOwner {
  /** Runs lua/call-tools.lua for the run. Never rejects: if Redis is away, it resolves to no replies. */
  send(calls: Argument[]): Promise<string[]>;
  /** These many more characters are held, or fewer. */
  grew(chars: number): void;
}

/**
 * The tool calls of one attempt at a run. An attempt cannot tell whether it is a repeat. It sends Redis each call, and
 * gets the stored answer if an earlier attempt made the same one. Answers go to the code in the order in which they
 * first arrived, so that code which makes calls in parallel makes the same ones again.
 */
export class ToolCalls {
  readonly #owner: ToolCallsOwner;
  /** The calls that the code has no answer to, in the order in which it made them. */
  readonly #open = new Map<number, Call>();
  readonly #timer = setInterval(() => void this.#exchange(true), POLL_MS);
  #made = 0;
  #delivered = 0;
  #exchanging = false;
  #mustPoll = false;
  #closed = false;

  constructor(owner: ToolCallsOwner) {
    this.#owner = owner;
  }

  get waiting(): boolean {
    return this.#open.size > 0;
  }

  call(name: string, input: string): Promise<ToolReply> {
    if (this.#closed) return Promise.resolve({ error: "The run has ended." });
    const number = ++this.#made;
    const json = `{"id":"${number}","name":${JSON.stringify(name)},"input":${input}}`;
    this.#owner.grew(json.length);
    return new Promise((resolve) => {
      this.#open.set(number, { number, json, stored: false, resolve });
      // Calls that are made together are sent together.
      queueMicrotask(() => void this.#exchange(false));
    });
  }

  /** Gets a message from lua/answer-call.lua: the call's number, and the answer unless that is large. */
  answered(message: string): void {
    const [number, answer] = splitLine(message);
    const call = this.#open.get(Number(number));
    if (call && answer) this.#note(call, answer);
    this.#deliver();
    void this.#exchange(!answer);
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    for (const call of this.#open.values()) this.#forget(call);
  }

  #shown(): Call[] {
    let chars = 0;
    const first = this.#open.values().take(MOST_PENDING.calls).toArray();
    return first.filter(({ json }) => (chars += json.length) - json.length < MOST_PENDING.chars);
  }

  /** Sends the calls that Redis lacks and, to `poll`, asks after the others. One exchange at a time keeps them in order. */
  async #exchange(poll: boolean): Promise<void> {
    this.#mustPoll ||= poll;
    if (this.#exchanging) return;
    const calls = this.#shown().filter(({ stored, answer }) => !stored || (this.#mustPoll && !answer));
    this.#mustPoll = false;
    if (calls.length === 0) return;
    this.#exchanging = true;
    const replies = await this.#owner.send(calls.flatMap(({ number, json, stored }) => [number, stored ? "" : json]));
    this.#exchanging = false;
    for (const [index, reply] of replies.entries()) this.#note(calls[index] as Call, reply);
    this.#deliver();
    // What Redis has just refused waits for the next poll.
    if (calls.every(({ stored }) => stored)) void this.#exchange(false);
  }

  #note(call: Call, reply: string): void {
    const [place, answer] = splitLine(reply);
    call.stored = call.answer !== undefined || (place !== "unknown" && place !== "dropped");
    if (!answer) return;
    const [kind, json] = splitLine(answer);
    call.answer = { place: Number(place), reply: kind === "result" ? { result: json } : { error: JSON.parse(json) } };
  }

  /** A failover that loses answers gives later ones the same places again, so an earlier place is no reason to wait. */
  #deliver(): void {
    const answered = this.#shown().flatMap((call) => (call.answer ? [{ call, ...call.answer }] : []));
    for (const { call, place, reply } of answered.sort((a, b) => a.place - b.place)) {
      if (place > this.#delivered + 1) return;
      this.#delivered = Math.max(this.#delivered, place);
      this.#forget(call);
      call.resolve(reply);
    }
  }

  #forget(call: Call): void {
    this.#open.delete(call.number);
    this.#owner.grew(-call.json.length);
  }
}
