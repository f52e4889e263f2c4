import type { ChildProcess } from "node:child_process";
import type { Duplex } from "node:stream";
import type { Budget } from "@fnq/budget";
import { ended, timeoutError } from "@fnq/engine";
import { LARGE_INPUT_BYTES, type RunError } from "@fnq/protocol";
import { type FromRunner, inputBytes, type RunnerConfig, type ToRunner } from "../channel/messages.ts";
import { CANNOT_CONFINE, CHANNEL_FD } from "../launch.ts";
import type { RunnerEnd } from "./options.ts";
import { RunnerBundles } from "./runner-bundles.ts";
import { RunnerChannel } from "./runner-channel.ts";
import { RunnerMemory } from "./runner-memory.ts";
import { SentRun, type SentRunEnd, type IsolateRun } from "./sent-run.ts";

const SILENT_MS = { up: 5000, starting: 30_000 };
/** For how long after its last run a runner may speak of a tenant. A thread that is stuck outlives its run. */
const KNOWN_MS = 5000;
const STDERR_CHARS = 2000;
const FATAL_OUT_OF_MEMORY = /out of memory|invalid size|invalid (?:array|table) (?:length|size)|bad_alloc/i;

const MALFORMED: RunError = {
  code: "runtime_error",
  message: "The process running the function sent a report about it that was not valid.",
};

export interface RunnerListener {
  hogged(runner: RunnerProcess, tenant: string): void;
  /** It must get no more runs, and ends with its last. `tenant` is to blame, if one is. */
  retired(runner: RunnerProcess, tenant: string | undefined): void;
  /** `end` is absent when the worker ended it because it was no longer needed. */
  exited(runner: RunnerProcess, end: RunnerEnd | undefined): void;
}

/** The worker's side of one runner process. It believes the runner only about the runs and tenants that it was given. */
export class RunnerProcess {
  /** Resolves to whether it came up. */
  readonly ready: Promise<boolean>;
  readonly exited: Promise<void>;
  readonly memory: RunnerMemory;
  readonly #child: ChildProcess;
  readonly #channel: RunnerChannel;
  readonly #bundles: RunnerBundles;
  readonly #listener: RunnerListener;
  readonly #sent = new Map<number, SentRun>();
  /** When each tenant last had something here, by `#clockMs`. */
  readonly #tenants = new Map<string, number>();
  readonly #setReady: (up: boolean) => void;
  #up = false;
  #lastId = 0;
  /** The sum of the worker's ticks, so that a worker that was paused does not blame its runners. */
  #clockMs = 0;
  #silentMs = 0;
  #stderr = "";
  #cause: RunnerEnd["cause"] | "dismissed" | undefined;
  #retired = false;
  #idleSince = performance.now();

  constructor(child: ChildProcess, config: RunnerConfig, budget: Budget, listener: RunnerListener) {
    this.#listener = listener;
    this.#child = child;
    this.memory = new RunnerMemory(budget, config.memoryBytes, child.pid);
    this.#bundles = new RunnerBundles(config.memoryBytes, (message) => this.send(message));
    this.#channel = new RunnerChannel(child.stdio[CHANNEL_FD] as Duplex, config, {
      received: (message) => this.#receive(message),
      malformed: (id) => this.#misbehaved(id),
      broken: () => this.kill("misbehaved"),
    });
    child.stderr?.on("data", (chunk: Buffer) => {
      this.#stderr = (this.#stderr + chunk.toString()).slice(0, STDERR_CHARS);
      if (this.#stderr.length === STDERR_CHARS) child.stderr?.destroy();
    });
    child.on("error", (error) => (this.#stderr += error.message));

    const ready = Promise.withResolvers<boolean>();
    this.ready = ready.promise;
    this.#setReady = ready.resolve;
    this.exited = new Promise((resolve) => child.once("close", (code, signal) => resolve(this.#closed(code, signal))));
  }

  get up(): boolean {
    return this.#up;
  }

  get load(): number {
    return this.#sent.size;
  }

  get idleMs(): number {
    return this.load > 0 ? 0 : performance.now() - this.#idleSince;
  }

  run(run: IsolateRun): Promise<SentRunEnd> {
    const { compiled, bundle, memoryLimit, host } = run;
    const bytes = inputBytes(compiled) + this.#bundles.bytesToSend(bundle);
    const isLarge = bytes >= LARGE_INPUT_BYTES;
    if (isLarge && !this.memory.queuedInputs.hasRoom(compiled.tenant, bytes))
      return Promise.resolve({ type: "returned", reason: "memory" });

    const id = ++this.#lastId;
    return new Promise((settle) => {
      const sent = new SentRun(run, settle);
      if (isLarge) this.memory.queuedInputs.take(compiled.tenant, (sent.queuedBytes = bytes));
      this.#sent.set(id, sent);
      this.#tenants.set(compiled.tenant, this.#clockMs);
      if (bundle) this.#bundles.provide(bundle);
      this.send({ type: "run", id, compiled, memoryLimit, bundleId: bundle?.id });
      host.stop.listen((error) => {
        sent.stopped();
        if (this.#sent.has(id)) this.send({ type: "stop", id, error });
      });
    });
  }

  send(message: ToRunner): void {
    this.#channel.send(message);
  }

  kill(cause: RunnerEnd["cause"] | "dismissed"): void {
    this.#cause ??= cause;
    this.#child.kill("SIGKILL");
  }

  /** Lets its runs finish, and then ends it. */
  retire(cause: RunnerEnd["cause"], tenant?: string): void {
    this.#cause ??= cause;
    this.#retired = true;
    this.#listener.retired(this, tenant);
    if (this.load === 0) this.kill(cause);
  }

  /** Looks for a runner that has gone silent, and for runs that it keeps for too long. */
  tick(ms: number): void {
    this.#clockMs += ms;
    this.#silentMs = this.load > 0 || !this.#up ? this.#silentMs + ms : 0;
    if (this.#silentMs > SILENT_MS[this.#up ? "up" : "starting"]) return this.kill("unresponsive");
    for (const [id, sent] of this.#sent) {
      const { compiled, host } = sent.run;
      this.#tenants.set(compiled.tenant, this.#clockMs);
      if (!this.#up || !sent.isOverdueAfter(ms)) continue;
      this.retire("unresponsive");
      this.#giveUp(id, sent, host.stop.reason ?? timeoutError(compiled.timeoutMs));
    }
    for (const [tenant, at] of this.#tenants) {
      if (this.#clockMs - at > KNOWN_MS && this.memory.heldBy(tenant) === 0) this.#tenants.delete(tenant);
    }
  }

  #receive(message: FromRunner): void {
    this.#silentMs = 0;
    switch (message.type) {
      case "ready":
        this.#up = true;
        return this.#setReady(true);
      case "status": {
        const tenants = message.status.tenants.filter(([tenant]) => this.#tenants.has(tenant));
        this.memory.status = { ...message.status, tenants };
        return;
      }
      case "hogged":
        return this.#tenants.has(message.tenant) ? this.#listener.hogged(this, message.tenant) : undefined;
      case "wedged":
        return this.retire("wedged", this.#tenants.has(message.tenant) ? message.tenant : undefined);
      default: {
        const sent = this.#sent.get(message.id);
        return sent ? this.#receiveAbout(sent, message) : this.#misbehaved(undefined);
      }
    }
  }

  #receiveAbout(sent: SentRun, message: Extract<FromRunner, { id: number }>): void {
    const { id } = message;
    this.#unqueueInput(sent);
    switch (message.type) {
      case "progress":
        return sent.progressed(message.busy, message.log);
      case "request": {
        const replying = sent.request(message.operation, message.args);
        if (!replying) return this.#misbehaved(id);
        return void replying.then(
          (reply) => this.#sent.has(id) && this.send({ type: "reply", id, requestId: message.requestId, reply }),
        );
      }
      case "done":
        return this.#release(id, sent, { ...message, result: sent.credible(message.result) });
      case "returned":
        if (sent.hadEffect) return this.#misbehaved(id);
        if (message.reason === "wedged") this.retire("wedged");
        return this.#release(id, sent, message);
    }
  }

  /** Only the run that the message named fails. The others may well be in order, and some cannot be repeated. */
  #misbehaved(id: unknown): void {
    const sent = this.#sent.get(id as number);
    this.retire("misbehaved", sent?.run.compiled.tenant);
    if (sent) this.#giveUp(id as number, sent, MALFORMED);
  }

  #giveUp(id: number, sent: SentRun, error: RunError): void {
    this.send({ type: "stop", id, error });
    this.#unqueueInput(sent);
    this.#release(id, sent, { type: "done", result: ended(error) });
  }

  #unqueueInput(sent: SentRun): void {
    if (sent.queuedBytes > 0) this.memory.queuedInputs.release(sent.run.compiled.tenant, sent.queuedBytes);
    sent.queuedBytes = 0;
  }

  #release(id: number, sent: SentRun, end: SentRunEnd): void {
    this.#sent.delete(id);
    this.#idleSince = performance.now();
    sent.settle(end);
    if (this.#retired && this.load === 0) this.#child.kill("SIGKILL");
  }

  #closed(code: number | null, signal: NodeJS.Signals | null): void {
    const cause = this.#cause ?? this.#unaskedCause(code, signal);
    this.#up = false;
    this.#setReady(false);
    this.memory.close();
    const status = cause === "unconfined" ? "" : (signal ?? `exit status ${code}`);
    const detail = `${status} ${this.#stderr.trim()}`.trim();
    this.#listener.exited(this, cause === "dismissed" ? undefined : { cause, detail });
    for (const { settle, started, busy } of this.#sent.values()) {
      settle({ type: "lost", cause: cause === "dismissed" ? "killed" : cause, started, busy });
    }
    this.#sent.clear();
  }

  #unaskedCause(code: number | null, signal: NodeJS.Signals | null): RunnerEnd["cause"] {
    if (code === CANNOT_CONFINE && !this.#up) return "unconfined";
    if (signal === "SIGKILL") return "killed";
    return FATAL_OUT_OF_MEMORY.test(this.#stderr) ? "out_of_memory" : "crashed";
  }
}
