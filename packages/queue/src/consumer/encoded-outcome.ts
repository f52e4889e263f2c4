// Outcomes in the forms that the scripts take.
import { sliceSize, SMALL_OUTCOME_BYTES } from "@fnq/engine";
import { LARGE_INPUT_BYTES, type Outcome, runAndSummaryJson } from "@fnq/protocol";
import { labelsOf } from "../record.ts";
import { itemId } from "../slices.ts";
import type { LeasedRun } from "./leased-run.ts";
import { encodeOutput } from "./named-outputs.ts";

/** An outcome as it is sent to Redis. */
export interface EncodedOutcome {
  /** Without its result and its logs, which may be held for long and are in `json`. */
  outcome: Outcome;
  id: string;
  queuedMs: number;
  json: string | Buffer;
  output: string | Buffer;
  summary: string;
  /** How many runs like it make a good slice. It is published before the JSON. */
  sliceSize: number;
  endedAt: number;
}

/** The outcomes of a slice's items, by their places. */
export type EncodedItems = (EncodedOutcome | undefined)[];

const textOrBytes = (text: string): string | Buffer => (text.length > LARGE_INPUT_BYTES ? Buffer.from(text) : text);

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
    sliceSize: json.length <= SMALL_OUTCOME_BYTES ? sliceSize(outcome, queuedMs) : 1,
    endedAt: createdAt + queuedMs + outcome.runMs,
  };
}

/** An item whose outcome is not small is left for a run of its own. */
export function encodeItems(slice: LeasedRun, outcomes: (Outcome | undefined)[]): EncodedItems {
  // They ran one after another.
  let queuedMs = slice.queuedMs({ runMs: outcomes.reduce((sum, outcome) => sum + (outcome?.runMs ?? 0), 0) });
  return outcomes.map((outcome, place) => {
    const encoded = outcome && encodeOutcome(slice, outcome, queuedMs, itemId(slice.id, place));
    queuedMs += outcome?.runMs ?? 0;
    return encoded && encoded.json.length <= SMALL_OUTCOME_BYTES ? encoded : undefined;
  });
}

/** As the scripts take it: when the last of these ended, and the sums of their times in whole microseconds. */
export function usageOf(outcomes: EncodedOutcome[]): string {
  const sum = (time: "runMs" | "cpuMs"): number =>
    outcomes.reduce((us, { outcome }) => us + Math.round(outcome[time] * 1000), 0);
  return `${Math.floor(outcomes.at(-1)?.endedAt ?? 0)} ${sum("runMs")} ${sum("cpuMs")}`;
}

/** As lua/finish-slices.lua takes one slice. */
export function sliceArguments(slice: LeasedRun, items: EncodedItems): string[] {
  const ended = items.filter((item) => item !== undefined);
  const lines: string[] = [];
  const ranges: ([first: number, last: number] | false)[] = [];
  const parts: string[] = [];
  for (let [place, at] = [0, 0]; place < items.length; place++) {
    const item = items[place];
    parts.push(item?.summary ?? "", String(item?.output ?? ""));
    ranges.push(false);
    if (!item) continue;
    const start = `${item.id} ${slice.tenant} ${item.sliceSize} `;
    const first = at + Buffer.byteLength(start);
    at = first + Buffer.byteLength(item.json) + 1;
    ranges[place] = [first, at - 2];
    lines.push(start + String(item.json));
  }
  return [slice.id, slice.lease, usageOf(ended), lines.join("\n"), JSON.stringify(ranges), ...parts];
}
