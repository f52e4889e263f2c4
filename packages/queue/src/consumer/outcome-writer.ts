import { setTimeout as sleep } from "node:timers/promises";
import { finalStatus, type RunError } from "@fnq/protocol";
import pLimit from "p-limit";
import { batcher } from "../batcher.ts";
import type { Partition } from "../partition.ts";
import { largeField } from "../record.ts";
import type { Argument } from "../redis/scripts.ts";
import { splitLine } from "../redis/subscriber.ts";
import { type EncodedItems, type EncodedOutcome, encodeOutcome, sliceArguments, usageOf } from "./encoded-outcome.ts";
import { BUFFERS_FULL, type LeasedRun } from "./leased-run.ts";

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

/** What lua/finish.lua and lua/reserve-outcome.lua answer. */
type Answer = "stored" | "dropped" | "lost" | "wait" | "never";

const fieldOf = (value: string | Buffer): string => (typeof value === "string" ? value : largeField(value.length));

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
  async storeItems(slice: LeasedRun, items: EncodedItems): Promise<EncodedOutcome[]> {
    const args = sliceArguments(slice, items);
    slice.hold(args.reduce((sum, text) => sum + text.length, 0));
    return (await this.#finishSlices(args)) ? items.filter((item) => item !== undefined) : [];
  }

  #send(run: LeasedRun, encoded: EncodedOutcome): Promise<Answer> {
    const { outcome, json, output, summary, sliceSize } = encoded;
    const usage = usageOf([encoded]);
    const { id, lease } = run;
    const finish = (reservation: string): Promise<Answer> =>
      this.#finish([
        id,
        lease,
        finalStatus(outcome),
        fieldOf(json),
        fieldOf(output),
        summary,
        usage,
        sliceSize,
        reservation,
      ]);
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
