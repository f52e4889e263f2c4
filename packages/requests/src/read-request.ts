import type { Credentials, RunSpec } from "@fnq/engine";
import type { JsonPart, JsonText } from "@fnq/json";
import { LARGE_INPUT_BYTES, Refusal } from "@fnq/protocol";
import { batchRequestSchema, runRequestSchema } from "@fnq/protocol/schema";
import type { Settings } from "@fnq/settings";
import type { z } from "zod";
import { InputNames } from "./input-names.ts";
import { checkLimits } from "./limits.ts";
import { whyNotRegistrySpec } from "./package-specs.ts";
import { excerpt, invalid, type Layout, type Parts, partsOf, readBody } from "./read-body.ts";
import { effectiveTimeoutMs } from "./timeout.ts";

type Fields = z.output<typeof runRequestSchema>;

/** One layer of a run's inputs, with the names that it brings. */
export interface Layer extends Pick<RunSpec, "blockNames" | "paramNames"> {
  input: JsonText;
}

/** A request that has passed validation. */
export interface ParsedRequest extends Pick<Fields, "tenant" | "workflow" | "name" | "retrySafe" | "metadata"> {
  spec: RunSpec;
  input: JsonText;
  credentials: Credentials;
  ttlMs: number;
  /** Present for a batch, which is one run for each. */
  items?: Layer[];
  /** The most of a batch's items that run at once. */
  concurrency?: number;
}

/** Their order is part of an idempotency key's fingerprint. */
const INPUT_FIELDS = ["params", "context", "blocks"];
const COLLECTIONS = new Map<string, Layout>([
  ["env", { kind: "object" }],
  ["apis", { kind: "object" }],
  ["secrets", { kind: "array" }],
]);
const FIELDS: Layout = {
  kind: "object",
  child: (key) => (INPUT_FIELDS.includes(key) ? "unread" : COLLECTIONS.get(key)),
};
const ITEMS: Layout = { kind: "array", limit: "MAX_BATCH_ITEMS", child: () => FIELDS };
const BATCH_FIELDS: Layout = { kind: "object", child: (key) => (key === "items" ? ITEMS : FIELDS.child?.(key)) };
const RUN = { schema: runRequestSchema, layout: FIELDS, levels: 1 };
const BATCH = { schema: batchRequestSchema, layout: BATCH_FIELDS, levels: 3 };

function layerNames({ profile }: Fields, layer: Parts, names: InputNames, prefix: string): Omit<Layer, "input"> {
  return {
    blockNames: names.ofBlocks(layer.get("blocks"), `${prefix}blocks`),
    paramNames: profile === "tool" ? names.of(layer.get("params")) : [],
  };
}

function readEnv({ env = {} }: Fields, parts: Parts): Record<string, string> {
  if (Object.values(env).every((value) => typeof value === "string")) return env as Record<string, string>;
  // A number is taken as it was written, since parsing may have rounded it.
  const written = parts.get("env")?.children ?? [];
  return Object.fromEntries(
    written.map((part) => [part.key, typeof env[part.key] === "string" ? String(env[part.key]) : part.text]),
  );
}

function checkCombination(fields: Fields): void {
  if (fields.language === "python" && fields.profile !== "workflow") {
    throw invalid(`language: python needs the workflow profile, not ${fields.profile}.`);
  }
  if (fields.engine === "isolate" && fields.language === "python") throw invalid("engine: python needs a sandbox.");
  if (fields.engine === "sandbox" && fields.profile !== "workflow")
    throw invalid(`engine: sandbox needs the workflow profile, not ${fields.profile}.`);
  if (fields.name !== undefined && !fields.workflow) throw invalid("name: a run can be named only within a workflow.");
  for (const [index, spec] of fields.packages?.entries() ?? []) {
    const why = whyNotRegistrySpec(fields.language, spec);
    if (why) throw invalid(`packages.${index}: ${excerpt(spec)} ${why}.`);
  }
  // A misspelt name would leave the real secret unmasked.
  const unknown = fields.secrets?.find((name) => !Object.hasOwn(fields.env ?? {}, name));
  if (unknown !== undefined) throw invalid(`secrets: ${excerpt(unknown)} is not a name in env.`);
}

export function checkCodeSize(code: string, { MAX_CODE_BYTES }: Settings): void {
  if (Buffer.byteLength(code) > MAX_CODE_BYTES) {
    throw new Refusal("too_large", `code is larger than ${MAX_CODE_BYTES} bytes (MAX_CODE_BYTES).`);
  }
}

const isLarge = ({ size }: JsonPart): boolean => size > LARGE_INPUT_BYTES;

function inputLayer(parts: Parts): JsonText {
  const given = INPUT_FIELDS.map((field) => parts.get(field)).filter((part) => part !== undefined);
  if (!given.some(isLarge)) return `{${given.map(({ key, text }) => `"${key}":${text}`).join()}}`;
  const members = given.flatMap(({ key, bytes }, index) => [Buffer.from(`${index > 0 ? "," : "{"}"${key}":`), bytes]);
  return Buffer.concat([...members, Buffer.from("}")]);
}

function toParsedRequest(fields: Fields, parts: Parts, settings: Settings): ParsedRequest {
  const { code, language, profile, engine, tools, packages = [], limits } = fields;
  const { tenant, workflow, name, retrySafe, secrets, apis, metadata } = fields;
  checkCodeSize(code, settings);
  checkCombination(fields);
  checkLimits(fields, settings);
  const names = layerNames(fields, parts, new InputNames(code, 1, settings), "");
  const timeoutMs = effectiveTimeoutMs(profile, fields.timeoutMs, settings);
  return {
    spec: { code, language, profile, engine, tools, timeoutMs, packages, limits, ...names },
    input: inputLayer(parts),
    credentials: { env: readEnv(fields, parts), secrets, apis },
    ttlMs: Math.ceil(fields.ttlMs ?? settings.QUEUE_TTL_MS),
    tenant,
    workflow,
    name,
    retrySafe,
    metadata,
  };
}

/** Reads the body of a run request. Throws a {@link Refusal}. */
export function readRunRequest(text: JsonText, settings: Settings): ParsedRequest & { namesGiven: boolean } {
  const { fields, parts } = readBody(text, RUN, settings);
  return Object.assign(toParsedRequest(fields, parts, settings), {
    namesGiven: parts.has("blocks") || parts.has("env"),
  });
}

/** Reads the body of a batch request. Throws a {@link Refusal}. */
export function readBatchRequest(text: JsonText, settings: Settings): ParsedRequest {
  const { fields, parts } = readBody(text, BATCH, settings);
  if (fields.tools?.length) throw invalid("tools: a batch cannot have tools.");
  const parsed = toParsedRequest(fields, parts, settings);
  const names = new InputNames(fields.code, fields.items.length, settings);
  const items = (parts.get("items")?.children ?? []).map((item, index) => ({
    input: isLarge(item) ? item.bytes : item.text,
    ...layerNames(fields, partsOf(item), names, `items.${index}.`),
  }));
  return { ...parsed, items, concurrency: fields.concurrency };
}
