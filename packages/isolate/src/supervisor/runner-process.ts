import type { ChildProcess } from "node:child_process";
import type { CompiledRun, EngineResult, RunHost } from "@fnq/engine";
import { errorReply, type FromRunner, HEARTBEAT_MS, type RunnerConfig, type ToRunner } from "../messages.ts";
import { coalesce } from "./coalesce.ts";
import type { RunnerEnd } from "./options.ts";
import { spawnRunner } from "./spawn-runner.ts";

/** Counted in the worker's own ticks, so that a worker that was paused does not blame its runners. */
const SILENT_TICKS = 5000 / HEARTBEAT_MS;
const STARTING_TICKS = 30_000 / HEARTBEAT_MS;
const FATAL_OUT_OF_MEMORY = /out of memory|invalid size|invalid (?:array|table) (?:length|size)|bad_alloc/i;

/** How one try at a run went. */
export type DispatchEnd =
  | { type: "done"; result: EngineResult }
  | { type: "returned" }
  | { type: "lost"; cause: RunnerEnd["cause"]; started: boolean; busy: boolean };

interface Dispatch {
  host: RunHost;
  settle(attempt: DispatchEnd): void;
  started: boolean;
  busy: boolean;
}

export interface RunnerListener {
  hogged(runner: RunnerProcess, tenant: string): void;
  wedged(runner: RunnerProcess, tenant: string): void;
  /** `end` is absent when the worker ended it because it was no longer needed. */
  exited(runner: RunnerProcess, end: RunnerEnd | undefined): void;
}

/** The worker's side of one runner process. */
export class RunnerProcess {
  /** Resolves to whether it came up. */
  readonly ready: Promise<boolean>;
  readonly exited: Promise<void>;
  readonly #child: ChildProcess;
  readonly #listener: RunnerListener;
  readonly #held = new Map<number, Dispatch>();
  readonly #send = coalesce<ToRunner>((messages) => void this.#child.send(messages, () => {}));
  #up = false;
  #setReady: (up: boolean) => void;
  #lastId = 0;
  #silentTicks = 0;
  #stderr = "";
  #cause: RunnerEnd["cause"] | "dismissed" | undefined;
  #idleSince = performance.now();

  constructor(config: RunnerConfig, listener: RunnerListener, child = spawnRunner()) {
    this.#listener = listener;
    this.#child = child;
    child.send(config, () => {});
    this.#child.stderr?.on(
      "data",
      (chunk: Buffer) => (this.#stderr = (this.#stderr + chunk.toString()).slice(0, 2000)),
    );
    this.#child.on("error", (error) => (this.#stderr += error.message));
    this.#child.on("message", (messages: FromRunner[]) => messages.forEach((message) => this.#receive(message)));

    const ready = Promise.withResolvers<boolean>();
    this.ready = ready.promise;
    this.#setReady = ready.resolve;
    const watch = setInterval(() => this.#checkPulse(), HEARTBEAT_MS).unref();
    this.exited = new Promise((resolve) => {
      this.#child.once("close", (code, signal) => {
        clearInterval(watch);
        this.#closed(code, signal);
        resolve();
      });
    });
  }

  get up(): boolean {
    return this.#up;
  }

  get load(): number {
    return this.#held.size;
  }

  get idleMs(): number {
    return this.load > 0 ? 0 : performance.now() - this.#idleSince;
  }

  run(compiled: CompiledRun, host: RunHost): Promise<DispatchEnd> {
    const id = ++this.#lastId;
    return new Promise((settle) => {
      this.#held.set(id, { host, settle, started: false, busy: false });
      this.#send({ type: "run", id, compiled });
      host.stop.listen((error) => this.#held.has(id) && this.#send({ type: "stop", id, error }));
    });
  }

  kill(cause: RunnerEnd["cause"] | "dismissed"): void {
    this.#cause ??= cause;
    this.#child.kill("SIGKILL");
  }

  #receive(message: FromRunner): void {
    this.#silentTicks = 0;
    switch (message.type) {
      case "ready":
        this.#up = true;
        return this.#setReady(true);
      case "heartbeat":
        return;
      case "out-of-memory":
        this.#cause = "out_of_memory";
        return;
      case "hogged":
        return this.#listener.hogged(this, message.tenant);
      case "wedged":
        this.#cause ??= "wedged";
        this.#listener.wedged(this, message.tenant);
        return this.#killIfSpent();
      default: {
        const held = this.#held.get(message.id);
        if (held) this.#receiveAbout(held, message);
      }
    }
  }

  #receiveAbout(held: Dispatch, message: Extract<FromRunner, { id: number }>): void {
    const { id } = message;
    switch (message.type) {
      case "progress":
        held.started = true;
        held.busy = message.busy;
        held.host.waiting?.(!message.busy);
        return held.host.log(message.log);
      case "request":
        return void held.host
          .request(message.operation, message.args)
          .then((value) => ({ ok: true, value }) as const, errorReply)
          .then(
            (reply) => this.#held.has(id) && this.#send({ type: "reply", id, requestId: message.requestId, reply }),
          );
      case "done":
        return this.#release(id, held, { type: "done", result: message.result });
      case "returned":
        return this.#release(id, held, { type: "returned" });
    }
  }

  #release(id: number, held: Dispatch, attempt: DispatchEnd): void {
    this.#held.delete(id);
    this.#idleSince = performance.now();
    held.settle(attempt);
    this.#killIfSpent();
  }

  #killIfSpent(): void {
    if (this.#cause === "wedged" && this.load === 0) this.kill("wedged");
  }

  #checkPulse(): void {
    this.#silentTicks = this.load > 0 || !this.#up ? this.#silentTicks + 1 : 0;
    if (this.#silentTicks > (this.#up ? SILENT_TICKS : STARTING_TICKS)) this.kill("unresponsive");
  }

  #closed(code: number | null, signal: NodeJS.Signals | null): void {
    this.#up = false;
    this.#setReady(false);
    const unasked =
      signal === "SIGKILL" ? "killed" : FATAL_OUT_OF_MEMORY.test(this.#stderr) ? "out_of_memory" : "crashed";
    const cause = this.#cause ?? unasked;
    const detail = `${signal ?? `exit status ${code}`} ${this.#stderr.trim()}`.trim();
    this.#listener.exited(this, cause === "dismissed" ? undefined : { cause, detail });
    for (const { settle, started, busy } of this.#held.values()) {
      settle({ type: "lost", cause: cause === "dismissed" ? "killed" : cause, started, busy });
    }
    this.#held.clear();
  }
}
