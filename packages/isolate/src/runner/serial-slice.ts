// A slice whose code cannot use the reused context: the agent profile's, and code that needs a fresh one. Its items are
// ordinary runs, one after another under the slice's id, and this stands between them and the worker. It keeps their
// results for one message, and lets no request through, so an item that does not succeed here has had no effect.
import { type EngineResult, type ItemResult, SMALL_OUTCOME_BYTES } from "@fnq/engine";
import type { FromRunner } from "../channel/messages.ts";
import type { Assignment } from "./assigned-run.ts";
import { tryLimits } from "./try-limits.ts";

type AboutRun = Extract<FromRunner, { id: number }>;

export class SerialSlice {
  /** An item waited for something or took long, and others of this program probably would. */
  wasUnfit = false;
  readonly assignment: Assignment;
  readonly #limits: ReturnType<typeof tryLimits>;
  readonly #results: (ItemResult | null)[] = [];
  #log = "";
  #cpuMs = 0;
  #warm: boolean | undefined;
  #isEnding = false;
  #hasAnswered = false;

  constructor(assignment: Assignment) {
    this.assignment = assignment;
    this.#limits = tryLimits(assignment.compiled);
  }

  /** No further item starts. */
  get isOver(): boolean {
    return this.#isEnding || this.wasUnfit || this.#results.length === this.assignment.compiled.items?.length;
  }

  nextItem(): Assignment {
    const { id, memoryLimit } = this.assignment;
    const { items = [], inputs, ...shared } = this.assignment.compiled;
    const layers = [...inputs, items[this.#results.length]!];
    const compiled = { ...shared, inputs: layers, timeoutMs: this.#limits.longestMs };
    // Making a quick item's context takes several times as long as running it.
    return { id, memoryLimit, compiled, startsAlone: shared.profile !== "agent" };
  }

  end(): void {
    this.#isEnding = true;
  }

  /** Takes a message from its present item, and gives what the worker may have of it. */
  filter(message: AboutRun): AboutRun | undefined {
    switch (message.type) {
      case "progress":
        this.#log += message.log;
        return { ...message, log: "" };
      case "request":
        this.wasUnfit = true;
        return undefined;
      case "returned":
        this.end();
        return this.#results.length > 0 ? this.#lastMessage() : message;
      case "done":
        // Its last message was too large to send, and this one says so.
        if (this.#hasAnswered) return message;
        this.#itemEnded(message.result);
        return this.isOver ? this.#lastMessage() : undefined;
    }
  }

  #lastMessage(): AboutRun {
    this.#hasAnswered = true;
    const result = { items: this.#results, runMs: 0, cpuMs: 0, warm: this.#warm };
    const reused = this.assignment.compiled.profile === "agent";
    return { type: "done", id: this.assignment.id, result: { ...result, reused, onlyComputed: !this.wasUnfit } };
  }

  #itemEnded({ result, error, warnings, log: lastLog = "", warm, runMs, cpuMs }: EngineResult): void {
    const log = this.#log + lastLog;
    this.wasUnfit ||= error?.code === "timeout";
    this.#results.push(error || warnings || this.wasUnfit ? null : { result, log, runMs, cpuMs });
    [this.#log, this.#warm] = ["", this.#warm ?? warm];
    const isLarge = log.length + (result?.length ?? 0) > SMALL_OUTCOME_BYTES;
    if (isLarge || (this.#cpuMs += cpuMs) > this.#limits.startingMs) this.end();
  }
}
