import { setTimeout as sleep } from "node:timers/promises";
import type { Partition } from "../partition.ts";
import { splitLine } from "../redis/subscriber.ts";
import type { PartitionSlots } from "./slots.ts";

const HEARTBEAT_MS = 1000;
/** Well within the lease of lua/lib/base.lua, so that a worker doubts itself before Redis does. */
const TRUSTED_MS = 5000;

export interface Member {
  readonly workerId: string;
  readonly hasSandbox: boolean;
  readonly partition: Partition;
  readonly slots: PartitionSlots;
  stop(id: string, reason: string): void;
  /** Gets the runs that Redis believes this worker holds: each one's lease, by its id. */
  reconcile(leases: Map<string, string>): void;
  /** Redis has given this worker up for dead, and its runs to others. */
  expelled(): void;
}

/** A worker's place in one partition's fleet. All of its runs there are leased through it, so one heartbeat renews them all. */
export class Membership {
  readonly #member: Member;
  #joined = false;
  #stopsHeard = 0;
  #confirmedAt = -Infinity;
  #auditedAt = 0;
  #beating: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(member: Member) {
    this.#member = member;
  }

  async join(): Promise<void> {
    this.#timer = setInterval(() => void this.beat(), HEARTBEAT_MS);
    await this.confirm();
  }

  /** Never rejects. */
  beat(): Promise<void> {
    return (this.#beating ??= this.#send()
      .catch((error) => sleep(100, this.#member.partition.failed(error)))
      .finally(() => (this.#beating = undefined)));
  }

  /** Resolves when the worker knows whether its runs are still its own: at once, unless it was paused or cut off. */
  async confirm(): Promise<void> {
    while (this.#timer && performance.now() - this.#confirmedAt > TRUSTED_MS) await this.beat();
  }

  /** Hands back the runs that are still held. */
  async leave(): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    await this.#beating;
    await this.#member.partition.run("leave", [this.#member.workerId]);
  }

  async #send(): Promise<void> {
    if (!this.#timer) return;
    const { workerId, hasSandbox, partition, slots } = this.#member;
    const sentAt = performance.now();
    const mode = !this.#joined ? "join" : sentAt - this.#auditedAt > HEARTBEAT_MS * 0.9 ? "audit" : "renew";
    const args = [workerId, ...slots.advertise(), mode, this.#stopsHeard, Number(hasSandbox), slots.all.concurrency];
    const answer = await partition.run<[stops: string[], leases: string[]] | 0>("heartbeat", args);
    this.#joined = answer !== 0;
    if (answer === 0) {
      this.#stopsHeard = 0;
      this.#member.expelled();
      return this.#send();
    }
    const [stops, leases] = answer;
    this.#confirmedAt = sentAt;
    this.#stopsHeard += stops.length;
    for (const line of stops) this.#member.stop(...splitLine(line));
    if (mode !== "audit") return;
    this.#auditedAt = performance.now();
    this.#member.reconcile(new Map(leases.flatMap((id, at) => (at % 2 ? [] : [[id, leases[at + 1] ?? ""]]))));
  }
}
