import { splitLine, type Store } from "../store.ts";

const HEARTBEAT_MS = 1000;
/** Well within the lease of lua/lib/base.lua, so that a worker doubts itself before Redis does. */
const TRUSTED_MS = 5000;

export interface Member {
  /** Its slots, and how many of them it could make use of soon. */
  offer(): [capacity: number, appetite: number];
  stop(id: string, reason: string): void;
  /** Redis has given this worker up for dead, and its runs to others. */
  expelled(): void;
}

/** A worker's place in the fleet. All of its runs are leased through it, so one heartbeat renews them all. */
export class Membership {
  readonly id: string;
  readonly #store: Store;
  readonly #member: Member;
  #joined = false;
  #stopsHeard = 0;
  #confirmedAt = -Infinity;
  #beating: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(id: string, store: Store, member: Member) {
    this.id = id;
    this.#store = store;
    this.#member = member;
  }

  async join(): Promise<void> {
    await this.beat();
    this.#timer = setInterval(() => this.beat().catch((error) => this.#store.failed(error)), HEARTBEAT_MS);
  }

  beat(): Promise<void> {
    return (this.#beating ??= this.#send().finally(() => (this.#beating = undefined)));
  }

  /** Resolves when the worker knows whether its runs are still its own: at once, unless it was paused or cut off. */
  async confirm(): Promise<void> {
    while (performance.now() - this.#confirmedAt > TRUSTED_MS) await this.beat();
  }

  /** Hands back the runs that are still held. */
  async leave(): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    await this.#beating;
    await this.#store.run("leave", [this.id]);
  }

  async #send(): Promise<void> {
    const sentAt = performance.now();
    const args = [this.id, ...this.#member.offer(), this.#joined ? "renew" : "join", this.#stopsHeard];
    const stops = await this.#store.run<string[] | 0>("heartbeat", args);
    this.#joined = stops !== 0;
    if (stops === 0) {
      this.#stopsHeard = 0;
      this.#member.expelled();
      return this.#timer && this.#send();
    }
    this.#confirmedAt = sentAt;
    this.#stopsHeard += stops.length;
    for (const line of stops) this.#member.stop(...splitLine(line));
  }
}
