import type { Writable } from "node:stream";
import { type CompiledRun, timeoutError } from "@fnq/engine";
import { MiB, type RunError } from "@fnq/protocol";
import {
  type FromRunner,
  HEARTBEAT_MS,
  type ReturnReason,
  type RunnerConfig,
  type ToRunner,
} from "../channel/messages.ts";
import type { AssignedRun, Assignment, RunOwner } from "./assigned-run.ts";
import { BundleScript } from "./bundle-script.ts";
import { CpuMeter } from "./cpu-meter.ts";
import { FreshContextRun } from "./fresh-context-run.ts";
import type { GuestScript } from "./guest-script.ts";
import { HostTime } from "./host-time.ts";
import { ownAllBytes } from "./host/own-bytes.ts";
import { IsolatePool } from "./isolate-pool.ts";
import { TenantMemory } from "./memory/tenant-memory.ts";
import { TurnLimit } from "./memory/turn-limit.ts";
import { Outbox } from "./outbox.ts";
import { ReusePolicy } from "./reuse-policy.ts";
import { ReusedContextRun, type ReuseEnd } from "./reused-context-run.ts";
import { SerialSlice } from "./serial-slice.ts";
import { SlowCallThreads } from "./slow-call-threads.ts";
import { StartQueue } from "./start-queue.ts";

/** How often memory and CPU time are measured, while there are runs. */
const TICK_MS = 20;
/** Shares of the runner's memory. Above the first, idle isolates go. Above the second, runs are ended. */
const CROWDED = 0.7;
const FULL = 0.85;
/** The worker hears at once when the runs' memory has changed by this much. */
const NEWS_BYTES = 16 * MiB;
/** How long a run waits for memory before it goes back to the worker. */
const ROOM_WAIT_MS = 150;
/** How long a message may wait for others. A tenant with a backlog here loses little by it. */
const GATHER_MS = { usual: 15, backlogged: 35 };
const FEW_RUNS = 8;

const shedError = (place: string, setting: string): RunError => ({
  code: "memory_limit",
  message:
    `The function was within its own limit, but its tenant's runs together took more than their share of ` +
    `${place}'s memory (${setting}), so the largest were ended. Run fewer at once (limits.concurrency).`,
});

/** Everything in one runner process: the runs that it holds, its isolates, and what they share. */
export class Runner implements RunOwner {
  readonly config: RunnerConfig;
  readonly pool: IsolatePool;
  readonly memory: TenantMemory<AssignedRun>;
  readonly turns: TurnLimit<AssignedRun>;
  readonly cpu = new CpuMeter();
  readonly slowCalls: SlowCallThreads;
  readonly #runs = new Map<number, AssignedRun>();
  /** Each has one item in `#runs`, under the same id. */
  readonly #slices = new Map<number, SerialSlice>();
  readonly #bundles = new Map<string, BundleScript>();
  readonly #queue = new StartQueue<AssignedRun>(
    (run) => this.#hasRoom(run) && !this.turns.isTooSoon(run, "new") && !this.#outbox.backedUp,
    (run) => this.#start(run),
  );
  readonly #reuse = new ReusePolicy();
  readonly #hostTime = new HostTime();
  readonly #outbox: Outbox;
  readonly #residentBytes: () => number;
  #ceilingBytes: number;
  #ticker: NodeJS.Timeout | undefined;
  #reported = { at: 0, usedBytes: 0 };
  #wedged = false;

  constructor(config: RunnerConfig, channel: Writable, guest: GuestScript, residentBytes: () => number) {
    this.config = config;
    this.#ceilingBytes = config.memoryBytes;
    this.#outbox = new Outbox(channel, config.maxMessageBytes);
    this.#residentBytes = residentBytes;
    this.memory = new TenantMemory(config.memoryBytes);
    this.turns = new TurnLimit(config.memoryBytes, (run) => run.resume());
    this.slowCalls = new SlowCallThreads(config.memoryBytes / 2);
    this.pool = new IsolatePool(guest, config.limits, config.memoryBytes / 4, {
      isolatesInUse: () => this.#runs.size - this.#queue.waiting,
      hasTime: () => !this.#queue.flowing,
    });
    this.memory.attribute(residentBytes(), this.turns.running);
    channel.on("drain", () => this.#queue.startNext());
    this.send({ type: "ready" });
  }

  receive(message: Exclude<ToRunner, { type: "config" }>): void {
    switch (message.type) {
      case "run": {
        const assignment = message.bundleId ? { ...message, bundle: this.#bundles.get(message.bundleId) } : message;
        return this.#admit(assignment, this.config.reuseContexts && this.#reuse.shouldTry(message.compiled));
      }
      case "bundle":
        return void this.#bundles.set(message.bundle.id, new BundleScript(message.bundle.id, message.bundle.source));
      case "drop-bundle":
        return void this.#bundles.delete(message.id);
      case "stop":
        this.#slices.get(message.id)?.end();
        return this.#runs.get(message.id)?.stop(message.error);
      case "reply":
        return this.#runs.get(message.id)?.reply(message.requestId, ownAllBytes(message.reply));
      case "ceiling":
        this.#ceilingBytes = message.bytes;
        return this.#watchMemory(this.#residentBytes());
      case "shrink":
        return this.#shed(this.memory.toShrink(message.tenant, message.toBytes), "the worker", "WORKER_MEMORY_MB");
    }
  }

  send(given: FromRunner): boolean {
    const slice = "id" in given && this.#slices.get(given.id);
    const message = slice ? slice.filter(given) : given;
    return !message || this.#outbox.add(message, this.#maxDelayMs(message));
  }

  paused(run: AssignedRun): void {
    // An item has no time to wait in, as it would hold up the rest of its slice.
    if (this.#slices.has(run.id) && run instanceof FreshContextRun && run.waiting) run.stop(timeoutError(0));
    else this.#queue.makeWay(run);
  }

  takesSlicesOf(compiled: CompiledRun): boolean {
    return this.#reuse.shouldTrySlice(compiled);
  }

  busy(run: AssignedRun, busy: boolean): void {
    this.#queue.setBusy(run, busy);
  }

  servedCall(tenant: string, startedAt: number, endedAt: number): void {
    if (!this.#hostTime.charge(tenant, startedAt, endedAt)) return;
    this.send({ type: "hogged", tenant });
    this.#outbox.flush();
  }

  wedged(tenant: string): void {
    this.#wedged = true;
    this.send({ type: "wedged", tenant });
    this.pool.clear();
    for (const run of this.#queue.waitingRuns()) this.#return(run, "wedged");
  }

  /** A message waits for others only while enough runs are in line to keep the runner busy until new ones come. */
  #maxDelayMs(message: FromRunner): number {
    // A slice is taken to be among its like.
    const runsEach = (message.type === "done" && message.result.items?.length) || 1;
    if (!this.#queue.flowing || this.#queue.waiting * runsEach < FEW_RUNS) return 0;
    const run = "id" in message ? this.#runs.get(message.id) : undefined;
    return run && this.#queue.waitingOf(run.tenant) * runsEach >= FEW_RUNS ? GATHER_MS.backlogged : GATHER_MS.usual;
  }

  #admit(assignment: Assignment, tryReuse: boolean): void {
    if (tryReuse) return this.#enqueue(new ReusedContextRun(assignment, this, this.#reusedRunEnded));
    if (!assignment.compiled.items) return this.#enqueue(new FreshContextRun(assignment, this, this.#freshRunEnded));
    // The worker then has its items done one by one.
    if (!this.takesSlicesOf(assignment.compiled))
      return void this.send({ type: "done", id: assignment.id, result: { runMs: 0, cpuMs: 0 } });
    const slice = new SerialSlice(assignment);
    this.#slices.set(assignment.id, slice);
    this.#enqueue(new FreshContextRun(slice.nextItem(), this, this.#freshRunEnded));
  }

  #enqueue(run: AssignedRun, place?: { first: boolean }): void {
    if (this.#wedged) return this.#return(run, "wedged");
    this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
    this.#runs.set(run.id, run);
    this.#queue.add(run, place);
  }

  #continue(slice: SerialSlice): void {
    if (!slice.isOver)
      return this.#enqueue(new FreshContextRun(slice.nextItem(), this, this.#freshRunEnded), { first: true });
    this.#slices.delete(slice.assignment.id);
    if (slice.wasUnfit) this.#reuse.wasUnfitForSlice(slice.assignment.compiled);
  }

  #hasRoom(run: AssignedRun): boolean {
    return this.memory.hasRoom(run) && this.turns.hasRoomToStart(run);
  }

  /** Memory that runs hold may stay held. Turns that are reserved are soon free again, unless they are long ones. */
  #isStuck(run: AssignedRun, longAgo: number): boolean {
    if (!this.memory.hasRoom(run)) return true;
    return !this.turns.hasRoomToStart(run) && this.turns.lastBeganAt(run.tenant) < longAgo;
  }

  #start(run: AssignedRun): void {
    if (isExpired(run)) return this.#return(run, "ttl");
    this.memory.open(run);
    this.turns.begin(run, "new");
    run.start();
  }

  #return(run: AssignedRun, reason: ReturnReason): void {
    this.#forget(run);
    this.send({ type: "returned", id: run.id, reason });
    this.#slices.delete(run.id);
  }

  readonly #freshRunEnded = (run: FreshContextRun, warm: boolean): void => {
    this.#reuse.ranFresh(run.compiled, warm);
    this.#forget(run);
    const slice = this.#slices.get(run.id);
    if (slice) this.#continue(slice);
    this.#queue.startNext();
  };

  readonly #reusedRunEnded = (run: ReusedContextRun, end: ReuseEnd): void => {
    if (this.#runs.get(run.id) !== run) return;
    this.#reuse.tried(run.compiled, end, run.warm);
    this.#forget(run);
    if (end === "failed" || end === "too long") this.#admit(run, false);
    this.#queue.startNext();
  };

  #forget(run: AssignedRun): void {
    this.#runs.delete(run.id);
    this.#queue.remove(run);
  }

  #tick(): void {
    this.cpu.sample();
    for (const run of this.#runs.values()) run.checkLimits();
    const residentBytes = this.#residentBytes();
    this.#watchMemory(residentBytes);
    this.turns.observe(residentBytes, this.#ceilingBytes);
    this.#queue.startNext();
    const longAgo = performance.now() - ROOM_WAIT_MS;
    for (const run of this.#queue.waitingRuns()) {
      if (isExpired(run)) this.#return(run, "ttl");
      else if (run.assignedAt < longAgo && this.#isStuck(run, longAgo)) this.#return(run, "memory");
    }
    this.#reportStatus(residentBytes);
    if (this.#runs.size === 0 && this.memory.isEmpty) this.#ticker = void clearInterval(this.#ticker);
  }

  #watchMemory(residentBytes: number): void {
    const { memoryBytes } = this.config;
    const inUseBytes = residentBytes - this.pool.idleBytes;
    this.memory.attribute(inUseBytes, this.turns.running);
    if (residentBytes > CROWDED * this.#ceilingBytes) this.pool.clear();
    // Memory that no run explains, such as what has just been freed, is no reason to end one.
    const excess = Math.min(inUseBytes - FULL * memoryBytes, this.memory.usedBytes - memoryBytes / 2);
    if (excess > 0) this.#shed(this.memory.toFree(excess), "a runner", "RUNNER_MEMORY_MB");
  }

  #shed(runs: AssignedRun[], place: string, setting: string): void {
    for (const run of runs) {
      run.shed = true;
      run.stop(shedError(place, setting));
    }
  }

  #reportStatus(residentBytes: number): void {
    const [at, { usedBytes }] = [performance.now(), this.memory];
    const change = Math.abs(usedBytes - this.#reported.usedBytes);
    const isNews = change > NEWS_BYTES || (change > 0 && usedBytes === 0);
    if (!isNews && at - this.#reported.at < HEARTBEAT_MS) return;
    this.#reported = { at, usedBytes };
    const memory = { residentBytes, tenants: this.memory.byTenant(), idleBytes: this.pool.idleBytes };
    const waiting = { waitingTurns: this.turns.waiting, waitingSlowCalls: this.slowCalls.waiting };
    this.send({ type: "status", status: { ...memory, ...waiting } });
  }
}

function isExpired({ compiled: { startBy } }: AssignedRun): boolean {
  return startBy !== undefined && Date.now() >= startBy;
}
