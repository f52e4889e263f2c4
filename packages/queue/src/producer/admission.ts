import { hash } from "node:crypto";
import type { JsonText } from "@fnq/json";
import { blockKey, LARGE_INPUT_BYTES, Refusal } from "@fnq/protocol";
import type { ParsedRequest } from "@fnq/requests";
import type { Settings } from "@fnq/settings";
import pLimit from "p-limit";
import { batcher } from "../batcher.ts";
import type { Keyring } from "../keyring.ts";
import type { Part } from "../keys.ts";
import type { Partition } from "../partition.ts";
import { type Head, largeField, workflowKey } from "../record.ts";
import type { Argument } from "../redis/scripts.ts";
import { splitLine } from "../redis/subscriber.ts";
import { recordsOf } from "../slices.ts";
import { fingerprint } from "./fingerprint.ts";
import type { RedisMemory } from "./redis-memory.ts";
import { keptShareFull, orRefuse, queueShareFull, unavailable } from "./refusals.ts";
import type { Accepted } from "./run-view.ts";

const IDEMPOTENT_KEEP_MS = 24 * 60 * 60 * 1000;
/** Past this, a time means "never", and larger numbers would overflow Redis's expiry times. */
const FAR_FUTURE_MS = 365 * 24 * 60 * 60 * 1000;
/** Each large write takes Redis's memory several times over while it is on its way. */
const LARGE_WRITES_AT_ONCE = 2;

/** Who sent a request, and the headers that go with it. */
export interface Origin {
  caller: string;
  idempotencyKey?: string;
  /** The key only makes the sending of this request safe to retry, so it need not be kept for a day. */
  keyIsForRetries?: boolean;
  traceparent?: string;
}

/** A request on its way into a partition. */
export interface Arrival {
  id: string;
  tenant: string;
  parsed: ParsedRequest;
  origin: Origin;
  /** This process is told of its end. */
  watch: boolean;
  /** Makes it a slice of so many single runs, which differ only in their inputs. */
  runs?: number;
}

/** The request has been stored, or it repeats an earlier one. */
export type Admitted = Accepted | { repeats: string };

function refusalFor(answer: string, detail: string): Refusal {
  if (answer === "conflict")
    return new Refusal("idempotency_conflict", "This Idempotency-Key was used for a different request.", detail);
  if (answer === "too-large")
    return new Refusal("too_large", "The request is larger than the queue's part of Redis's memory (maxmemory).");
  if (answer !== "full") return unavailable();
  if (detail === "maxmemory") return queueShareFull();
  if (detail === "MAX_KEPT_BYTES") return keptShareFull();
  return new Refusal("queue_full", `The queue is full (${detail}). Try again shortly.`);
}

export interface AdmissionParts {
  inbox: string;
  keyring: Keyring;
  settings: Settings;
  memory: RedisMemory;
}

/** Stores requests in one partition, or refuses them. */
export class Admission {
  readonly #partition: Partition;
  readonly #parts: AdmissionParts;
  /** The single runs in the next call to Redis. */
  readonly #unsent: string[] = [];
  readonly #accept: (args: Argument[]) => Promise<string>;
  readonly #largeWrites = pLimit(LARGE_WRITES_AT_ONCE);

  constructor(partition: Partition, parts: AdmissionParts) {
    this.#partition = partition;
    this.#parts = parts;
    this.#accept = batcher((args) => {
      const start: Argument[] = [parts.memory.limitsFor(partition), parts.inbox];
      const expected = this.#unsent.splice(0);
      return orRefuse(partition, () => partition.run("accept", start.concat(args), expected));
    });
  }

  async admit(arrival: Arrival): Promise<Admitted> {
    const { id, tenant, parsed } = arrival;
    const large = new Map<string, JsonText>();
    let bytes = 0;
    /** A value as the script takes it. A large one joins `large`. */
    const field = (owner: string, part: Part, value: JsonText): string => {
      const given = typeof value === "string" && value.length > LARGE_INPUT_BYTES ? Buffer.from(value) : value;
      bytes += given.length;
      if (given.length <= LARGE_INPUT_BYTES) return String(given);
      large.set(this.#partition.keys.value(owner, part), given);
      return largeField(given.length);
    };
    const fields = [
      field(id, "spec", JSON.stringify(parsed.spec)),
      field(id, "input", parsed.input),
      field(id, "sealed", this.#parts.keyring.seal(parsed.credentials, tenant)),
    ];
    const records = parsed.items && recordsOf(parsed.items, parsed.spec);
    for (const { index, spec, input } of records ?? [])
      fields.push(field(`${id}-${index}`, "spec", spec), field(`${id}-${index}`, "input", input));

    const head = this.#head(arrival, large.size > 0);
    const headText = JSON.stringify(head);
    const reservation =
      large.size > 0 ? await this.#stage(tenant, head, bytes + headText.length * (head.items ?? 1), large) : undefined;
    if (!parsed.items) this.#unsent.push(id);
    const request = this.#request(arrival, reservation, records?.length);
    const [answer, detail] = splitLine(await this.#accept([request, headText, ...fields]));
    if (answer === "accepted") return { head, acceptedAt: Number(detail) };
    if (answer === "repeat") return { repeats: detail };
    throw refusalFor(answer, detail);
  }

  /** Writes a request's large values, once there is known to be room. Resolves to the reservation of that room. */
  #stage(tenant: string, head: Head, bytes: number, values: Map<string, JsonText>): Promise<string | undefined> {
    return orRefuse(this.#partition, async (partition) => {
      const args = [this.#parts.memory.limitsFor(partition), tenant, head.items ?? 1, bytes];
      if (head.idempotency) args.push(head.idempotency);
      const [answer, detail] = splitLine(await partition.run<string>("reserve-request", args));
      if (answer === "known") return undefined;
      if (answer !== "reserved") throw refusalFor(answer, detail);
      for (const [key, value] of values) await this.#largeWrites(() => partition.stageValue(key, value));
      return detail;
    });
  }

  /** What only lua/accept.lua needs. */
  #request({ id, tenant, parsed, origin, watch, runs }: Arrival, reservation?: string, records?: number): string {
    const { spec, workflow, items } = parsed;
    return JSON.stringify({
      id,
      tenant,
      watch,
      runs,
      reservation,
      records,
      // JavaScript joins the sandbox's line only if a worker declines it, as only the compiler knows its engine.
      line: items ? id : spec.language === "python" ? "sandbox" : "runs",
      concurrency: spec.limits?.concurrency,
      batchConcurrency: parsed.concurrency,
      timeoutMs: workflow?.timeoutMs && Math.min(workflow.timeoutMs, FAR_FUTURE_MS),
      deadline: workflow?.deadline && Math.min(Date.parse(workflow.deadline), Date.now() + FAR_FUTURE_MS),
      fingerprints: origin.idempotencyKey && this.#parts.keyring.fingerprints(fingerprint(parsed)).join(" "),
    });
  }

  #head({ id, tenant, parsed, origin }: Arrival, isLarge: boolean): Head {
    const { spec, ttlMs, retrySafe, workflow, name, metadata, items } = parsed;
    const { RESULT_TTL_MS, WORKFLOW_TTL_MS, MAX_BATCH_RESULT_BYTES, HISTORY_ENABLED } = this.#parts.settings;
    const { idempotencyKey, keyIsForRetries, traceparent } = origin;
    return {
      profile: spec.profile,
      timeoutMs: spec.timeoutMs,
      ttlMs: Math.min(ttlMs, FAR_FUTURE_MS),
      keepMs: idempotencyKey && !keyIsForRetries ? Math.max(IDEMPOTENT_KEEP_MS, RESULT_TTL_MS) : RESULT_TTL_MS,
      retrySafe,
      traceparent,
      metadata: metadata && JSON.stringify(metadata),
      history: HISTORY_ENABLED || undefined,
      tools: spec.tools && true,
      large: isLarge || undefined,
      idempotency: idempotencyKey && `${tenant}/${hash("sha256", idempotencyKey, "base64url")}`,
      ...(workflow && { workflow: workflowKey(tenant, workflow.id), workflowTtlMs: WORKFLOW_TTL_MS }),
      ...(name !== undefined && { name, nameKey: blockKey(name) }),
      ...(items && { batch: id, items: items.length, maxResultBytes: MAX_BATCH_RESULT_BYTES }),
    };
  }
}
