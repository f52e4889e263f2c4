import type { Credentials, RunSpec } from "@fnq/engine";
import type { JsonPart, JsonText } from "@fnq/json";
import { blockKey, LARGE_INPUT_BYTES, Refusal } from "@fnq/protocol";
import { batchRequestSchema, runRequestSchema } from "@fnq/protocol/schema";
import type { Settings } from "@fnq/settings";
import type { z } from "zod";
import { whyNotRegistrySpec } from "./package-specs.ts";
import { excerpt, invalid, type Parts, readBody } from "./read-body.ts";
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
const RUN = {
  schema: runRequestSchema,
  inputs: INPUT_FIELDS,
  collections: { env: "object", apis: "object", secrets: "array" },
} as const;
const BATCH = { ...RUN, schema: batchRequestSchema, isBatch: true };

function distinctBlockNames(blocks: object, field: string): string[] {
  const names = new Map<string, string>();
  for (const name of Object.keys(blocks)) {
    const key = blockKey(name);
    const twin = names.get(key);
    if (twin !== undefined) {
      throw invalid(
        `${field}: ${excerpt(twin)} and ${excerpt(name)} are one name, as names ignore case, spaces and dots.`,
      );
    }
    names.set(key, name);
  }
  return [...names.values()];
}

function layerNames(fields: Fields, layer: Pick<Fields, "params" | "blocks">, prefix: string): Omit<Layer, "input"> {
  return {
    blockNames: layer.blocks ? distinctBlockNames(layer.blocks, `${prefix}blocks`) : [],
    paramNames: layer.params && fields.profile === "tool" ? Object.keys(layer.params) : [],
  };
}

function readEnv({ env = {} }: Fields, parts: Parts): Record<string, string> {
  if (Object.values(env).every((value) => typeof value === "string")) return env as Record<string, string>;
  // A number is taken as it was written, since parsing may have rounded it.
  const written = parts.get("env")?.members() ?? [];
  return Object.fromEntries(
    [...written].map(([name, text]) => [name, text.startsWith('"') ? String(env[name]) : text]),
  );
}

function checkCombination(fields: Fields): void {
  if (fields.language === "python" && fields.profile !== "workflow") {
    throw invalid(`language: python needs the workflow profile, not ${fields.profile}.`);
  }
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
  const {
    code,
    language,
    profile,
    packages = [],
    tenant,
    workflow,
    name,
    retrySafe,
    secrets,
    apis,
    limits,
    metadata,
  } = fields;
  checkCodeSize(code, settings);
  checkCombination(fields);
  const timeoutMs = effectiveTimeoutMs(profile, fields.timeoutMs, settings);
  return {
    spec: { code, language, profile, timeoutMs, packages, limits, ...layerNames(fields, fields, "") },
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
  const items = (parts.get("items")?.children ?? []).map((item, index) => ({
    input: isLarge(item) ? item.bytes : item.text,
    ...layerNames(fields, fields.items[index] ?? {}, `items.${index}.`),
  }));
  return { ...toParsedRequest(fields, parts, settings), items, concurrency: fields.concurrency };
}
