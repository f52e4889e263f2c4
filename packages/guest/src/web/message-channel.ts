// Both ports of a channel are in one context, so a message is a structured clone that arrives in a later task.
import { structuredClone } from "./clone.ts";
import { Event, EventTarget, getEventAttributeValue, setEventAttributeValue } from "./events.ts";
import { setImmediate } from "./timers.ts";
import { defineInterface, requireArguments } from "./webidl.ts";

export class MessageEvent extends Event {
  readonly #data: unknown;

  static {
    defineInterface(this, { show: ["type", "data"] });
  }

  constructor(type: unknown, init?: { data?: unknown; bubbles?: boolean }) {
    super(type, init);
    this.#data = init?.data ?? null;
  }

  get data(): unknown {
    return this.#data;
  }
}

const MAKING = Symbol("making");
let entangle: (first: MessagePort, second: MessagePort) => void;

export class MessagePort extends EventTarget {
  #other: MessagePort | undefined;
  /** The messages that wait for `start`. Absent once it has been called. */
  #held: unknown[] | undefined = [];

  static {
    defineInterface(this);
    entangle = (first, second) => void ([first.#other, second.#other] = [second, first]);
  }

  constructor(key?: unknown) {
    if (key !== MAKING) throw new TypeError("Illegal constructor");
    super();
  }

  get onmessage(): unknown {
    return getEventAttributeValue(this, "message");
  }

  set onmessage(listener: unknown) {
    setEventAttributeValue(this, "message", listener as never);
    this.start();
  }

  /** As in Node, listening starts the port. */
  override addEventListener(...args: Parameters<EventTarget["addEventListener"]>): void {
    super.addEventListener(...args);
    if (args[0] === "message") this.start();
  }

  postMessage(message: unknown, transfer?: unknown[] | { transfer?: unknown }): void {
    requireArguments("postMessage", arguments.length, 1);
    const data = structuredClone(message, Array.isArray(transfer) ? { transfer } : transfer);
    if (this.#other) this.#other.#receive(data);
  }

  start(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const data of held) this.#receive(data);
  }

  close(): void {
    if (this.#other) this.#other.#other = undefined;
    this.#other = undefined;
  }

  /** A port never keeps a run going, so Node's `ref` and `unref` have nothing to do. */
  ref(): void {}

  unref(): void {}

  #receive(data: unknown): void {
    if (this.#held) this.#held.push(data);
    else setImmediate(() => this.dispatchEvent(new MessageEvent("message", { data })));
  }
}

export class MessageChannel {
  readonly port1 = new MessagePort(MAKING);
  readonly port2 = new MessagePort(MAKING);

  constructor() {
    entangle(this.port1, this.port2);
  }
}
