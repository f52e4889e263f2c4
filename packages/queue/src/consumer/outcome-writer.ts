import { setTimeout as sleep } from "node:timers/promises";
import { SLICE_ITEMS, SMALL_OUTCOME_BYTES } from "@fnq/engine";
import { finalStatus, LARGE_INPUT_BYTES, type Outcome, runAndSummaryJson, type RunError } from "@fnq/protocol";
import pLimit from "p-limit";
import { batcher } from "../batcher.ts";
import type { Partition } from "../partition.ts";
import { labelsOf, largeField } from "../record.ts";
import type { Argument } from "../redis/scripts.ts";
import { splitLine } from "../redis/subscriber.ts";
import { itemId } from "../slices.ts";
import { BUFFERS_FULL, type LeasedRun } from "./leased-run.ts";
import { encodeOutput } from "./named-outputs.ts";

const RETRY_MS = 250;
const LONGEST_HOLD_MS = 15 * 60_000;
/** Each large write takes Redis's memory several times over while it is on its way. */
const LARGE_WRITES_AT_ONCE = 2;

const NO_ROOM: RunError = {
  code: "result_too_large",
  message:
    "Redis has no room to keep the result: it is more than is left of the tenant's share of MAX_KEPT_BYTES, " +
    "which its uncollected outcomes and named outputs take up.",
};

/** An outcome as it is sent to Redis. */
export interface EncodedOutcome {
  /** Without its result and its logs, which may be held for long and are in `json`. */
  outcome: Outcome;
  id: string;
  queuedMs: number;
  json: string | Buffer;
  output: string | Buffer;
  summary: string;
  endedAt: number;
}

/** What lua/finish.lua and lua/reserve-outcome.lua answer. */
type Answer = "stored" | "dropped" | "lost" | "wait" | "never";

const textOrBytes = (text: string): string | Buffer => (text.length > LARGE_INPUT_BYTES ? Buffer.from(text) : text);
const fieldOf = (value: string | Buffer): string => (typeof value === "string" ? value : largeField(value.length));

export function encodeOutcome(
  run: LeasedRun,
  outcome: Outcome,
  queuedMs = run.queuedMs(outcome),
  id = run.id,
): EncodedOutcome {
  const { tenant, head, attempts, createdAt } = run;
  const facts = { id, timeoutMs: head.timeoutMs, attempts, queuedMs, createdAt, labels: labelsOf(tenant, head) };
  const [json, summary] = runAndSummaryJson(facts, outcome);
  return {
    outcome: { ...outcome, result: undefined, yielded: outcome.yielded && [], stdout: "" },
    id,
    queuedMs,
    json: textOrBytes(json),
    output: head.name === undefined ? "" : textOrBytes(encodeOutput(outcome)),
    summary: head.history ? summary : "",
    endedAt: createdAt + queuedMs + outcome.runMs,
  };
}

/** The outcomes of a slice's items, by their places. One that is not small is left for a run of its own. */
export function encodeItems(slice: LeasedRun, outcomes: (Outcome | undefined)[]): (EncodedOutcome | undefined)[] {
  // They ran one after another.
  let queuedMs = slice.queuedMs({ runMs: outcomes.reduce((sum, outcome) => sum + (outcome?.runMs ?? 0), 0) });
  return outcomes.map((outcome, place) => {
    const encoded = outcome && encodeOutcome(slice, outcome, queuedMs, itemId(slice.id, place));
    queuedMs += outcome?.runMs ?? 0;
    return encoded && encoded.json.length <= SMALL_OUTCOME_BYTES ? encoded : undefined;
  });
}

/** As the scripts take it: when the last of these ended, and the sums of their times in whole microseconds. */
function usageOf(outcomes: EncodedOutcome[]): string {
  const sum = (time: "runMs" | "cpuMs"): number =>
    outcomes.reduce((us, { outcome }) => us + Math.round(outcome[time] * 1000), 0);
  return `${Math.floor(outcomes.at(-1)?.endedAt ?? 0)} ${sum("runMs")} ${sum("cpuMs")}`;
}

/**
 * Stores one partition's outcomes. An outcome's size is known only when the run has ended, so there may be no room for
 * it in its tenant's share of Redis. The worker then holds it, and the run's slot, until callers have collected others.
 */
export class OutcomeWriter {
  readonly #partition: Partition;
  readonly #largeWrites = pLimit(LARGE_WRITES_AT_ONCE);
  readonly #finish: (args: Argument[]) => Promise<Answer>;
  readonly #finishSlices: (args: Argument[]) => Promise<number>;
  readonly #reserve: (args: Argument[]) => Promise<string>;

  /** `advertisement` gives the arguments that the script starts with. */
  constructor(partition: Partition, advertisement: () => Argument[]) {
    this.#partition = partition;
    this.#finish = batcher((args) => partition.run<Answer[]>("finish", advertisement().concat(args)));
    this.#finishSlices = batcher((args) => partition.run<number[]>("finish-slices", advertisement().concat(args)));
    this.#reserve = batcher((args) => partition.run<string[]>("reserve-outcome", args));
  }

  /**
   * Resolves to what was stored, which is a failure if the result could be neither stored nor held. Resolves to "repeat"
   * if the run should be run again when there is room instead, and to nothing if it is no longer this worker's.
   */
  async store(run: LeasedRun, encoded: EncodedOutcome): Promise<EncodedOutcome | "repeat" | undefined> {
    const giveUpAt = performance.now() + Math.min(run.head.keepMs, LONGEST_HOLD_MS);
    const fail = (error: RunError): EncodedOutcome =>
      encodeOutcome(run, { ...encoded.outcome, warnings: undefined, error }, encoded.queuedMs);
    while (!run.abandoned) {
      run.hold(encoded.json.length + encoded.output.length);
      const answer = await this.#send(run, encoded).catch((error) => this.#partition.failed(error));
      if (answer === "stored") return encoded;
      if (answer === "dropped") return undefined;
      if (answer === "wait" && run.isCrowdingOut(run.mayRepeat)) {
        if (run.mayRepeat) return "repeat";
        encoded = fail(BUFFERS_FULL);
      } else if (answer === "never" || (answer === "wait" && performance.now() > giveUpAt)) encoded = fail(NO_ROOM);
      else {
        // Redis may also refuse for a while because it is out of memory or failing over. The lease stands meanwhile.
        run.waiting(true);
        await sleep(RETRY_MS);
      }
    }
    return undefined;
  }

  /** Resolves to the outcomes that were stored. Every other item has become a run of its own. */
  async storeItems(slice: LeasedRun, items: (EncodedOutcome | undefined)[]): Promise<EncodedOutcome[]> {
    const ended = items.filter((item) => item !== undefined);
    const args = [slice.id, slice.lease, usageOf(ended)];
    for (let place = 0; place < SLICE_ITEMS; place++) {
      const { json = "", summary = "", output = "" } = items[place] ?? {};
      args.push(String(json), summary, String(output));
    }
    slice.hold(args.reduce((sum, text) => sum + text.length, 0));
    return (await this.#finishSlices(args)) ? ended : [];
  }

  #send(run: LeasedRun, encoded: EncodedOutcome): Promise<Answer> {
    const { outcome, json, output, summary } = encoded;
    const usage = usageOf([encoded]);
    const { id, lease } = run;
    const finish = (reservation: string): Promise<Answer> =>
      this.#finish([id, lease, finalStatus(outcome), fieldOf(json), fieldOf(output), summary, usage, reservation]);
    if (typeof json === "string" && typeof output === "string") return finish("");
    // Results can arrive faster than Redis takes them.
    if (run.isCrowdingOut(run.mayRepeat) && this.#largeWrites.pendingCount > 0) return Promise.resolve("wait");

    return this.#largeWrites(async () => {
      const [answer, reservation] = splitLine(await this.#reserve([id, lease, run.bytes]));
      if (answer !== "reserved") return answer as Answer;
      for (const [part, value] of [
        ["outcome", json],
        ["output", output],
      ] as const) {
        if (typeof value !== "string")
          await this.#partition.stageValue(this.#partition.keys.staged(id, part, lease), value);
      }
      return finish(reservation);
    });
  }
}
