import type { z } from "zod";
import { jsonChildren, jsonMembers, NestingError } from "./json-text.ts";
import { whyNotRegistrySpec } from "./package-specs.ts";
import { blockKey, effectiveTimeoutMs } from "./profiles.ts";
import { Refusal } from "./refusal.ts";
import { batchRequestSchema, runRequestSchema } from "./request-schema.ts";
import type { Settings } from "./settings.ts";
import type { Credentials, RunSpec } from "./task.ts";

type Fields = z.output<typeof runRequestSchema>;

/** One layer of a task's inputs, with the names that it brings. */
export interface Layer extends Pick<RunSpec, "blockNames" | "paramNames"> {
  input: string;
}

/** A request that has passed validation. */
export interface Submission extends Pick<Fields, "tenant" | "workflow" | "name" | "retrySafe"> {
  spec: RunSpec;
  input: string;
  credentials: Credentials;
  ttlMs: number;
  /** Present for a batch, which is one run for each. */
  items?: Layer[];
}

const invalid = (message: string): Refusal => new Refusal("invalid_request", message);
const excerpt = (name: string): string => JSON.stringify(name.length > 100 ? `${name.slice(0, 100)}…` : name);

function describeIssue(issue: z.core.$ZodIssue, body: unknown): string {
  const field = issue.path.join(".").slice(0, 200);
  if (issue.code === "unrecognized_keys") {
    return `Unknown field ${issue.keys.slice(0, 5).map(excerpt).join(", ")}${field && ` in ${field}`}.`;
  }
  if (!field) return "The body must be a JSON object.";
  const given = issue.path.reduce<unknown>((value, key) => Reflect.get(Object(value), key), body);
  return given === undefined ? `${field} is required.` : `${field}: ${issue.message.replace("Invalid input: ", "")}.`;
}

/** Validates a JSON body, and gives each field both as a value and as its original text. */
export function readBody<Body>(
  text: string,
  schema: z.ZodType<Body>,
  maxDepth: number,
  envelopeDepth = 0,
): { fields: Body; texts: Map<string, string> } {
  let children: string[];
  let body: unknown;
  try {
    children = jsonChildren(text, maxDepth + envelopeDepth);
    body = JSON.parse(text);
  } catch (error) {
    if (!(error instanceof NestingError)) throw invalid(`The body is not valid JSON: ${(error as Error).message}.`);
    const field = /^"(\w{1,100})"/.exec(error.child)?.[1] ?? "The body";
    throw new Refusal("too_large", `${field} nests more than ${maxDepth} levels deep (MAX_JSON_DEPTH).`);
  }
  const parsed = schema.safeParse(body);
  if (!parsed.success) {
    throw invalid(
      parsed.error.issues
        .slice(0, 5)
        .map((issue) => describeIssue(issue, body))
        .join(" "),
    );
  }
  return { fields: parsed.data, texts: jsonMembers(children) };
}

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

function readEnv({ env = {} }: Fields, texts: Map<string, string>): Record<string, string> {
  if (Object.values(env).every((value) => typeof value === "string")) return env as Record<string, string>;
  // A number is taken as it was written, since parsing may have rounded it.
  const written = jsonMembers(jsonChildren(texts.get("env") ?? "{}"));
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
  const stranger = fields.secrets?.find((name) => !Object.hasOwn(fields.env ?? {}, name));
  if (stranger !== undefined) throw invalid(`secrets: ${excerpt(stranger)} is not a name in env.`);
}

export function checkCodeSize(code: string, { MAX_CODE_BYTES }: Settings): void {
  if (Buffer.byteLength(code) > MAX_CODE_BYTES) {
    throw new Refusal("too_large", `code is larger than ${MAX_CODE_BYTES} bytes (MAX_CODE_BYTES).`);
  }
}

function toSubmission(fields: Fields, texts: Map<string, string>, settings: Settings): Submission {
  const { code, language, profile, packages = [], tenant, workflow, name, retrySafe, secrets, apis } = fields;
  checkCodeSize(code, settings);
  checkCombination(fields);
  const timeoutMs = effectiveTimeoutMs(profile, fields.timeoutMs, settings);
  const given = ["params", "blocks", "context"].filter((field) => texts.has(field));
  return {
    spec: { code, language, profile, timeoutMs, packages, ...layerNames(fields, fields, "") },
    input: `{${given.map((field) => `"${field}":${texts.get(field)}`).join(",")}}`,
    credentials: { env: readEnv(fields, texts), secrets, apis },
    ttlMs: Math.ceil(fields.ttlMs ?? settings.QUEUE_TTL_MS),
    tenant,
    workflow,
    name,
    retrySafe,
  };
}

/** Reads the body of a run request. Throws a {@link Refusal}. */
export function readRunRequest(text: string, settings: Settings): Submission & { namesGiven: boolean } {
  const { fields, texts } = readBody(text, runRequestSchema, settings.MAX_JSON_DEPTH);
  return Object.assign(toSubmission(fields, texts, settings), { namesGiven: texts.has("blocks") || texts.has("env") });
}

/** Reads the body of a batch request. Throws a {@link Refusal}. */
export function readBatchRequest(text: string, settings: Settings): Submission {
  const { fields, texts } = readBody(text, batchRequestSchema, settings.MAX_JSON_DEPTH, 2);
  if (fields.items.length > settings.MAX_BATCH_ITEMS) {
    throw new Refusal("too_large", `items has more than ${settings.MAX_BATCH_ITEMS} entries (MAX_BATCH_ITEMS).`);
  }
  const items = jsonChildren(texts.get("items") ?? "[]").map((input, index) => ({
    input,
    ...layerNames(fields, fields.items[index] ?? {}, `items.${index}.`),
  }));
  return { ...toSubmission(fields, texts, settings), items };
}
