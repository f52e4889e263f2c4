import { JsonLimitError, type JsonPart, scanJson } from "@fnq/json";
import { Refusal } from "@fnq/protocol";
import type { ToolReply } from "@fnq/queue";
import { jsonBytes } from "@fnq/requests";
import type { Settings } from "@fnq/settings";

const SHAPE = 'An answer must be {"result": …} or {"error": {"message": "…"}}';

function scan(json: Buffer, { MAX_JSON_DEPTH }: Settings): JsonPart {
  try {
    return scanJson(json, { kind: "object", most: 1 }, MAX_JSON_DEPTH + 1);
  } catch (error) {
    if (!(error instanceof JsonLimitError))
      throw new Refusal("invalid_request", `${SHAPE}: ${(error as Error).message}.`);
    if (error.limit === "entries") throw new Refusal("invalid_request", `${SHAPE}, with no other field.`);
    throw new Refusal("too_large", `The answer nests more than ${MAX_JSON_DEPTH} levels deep (MAX_JSON_DEPTH).`);
  }
}

/** Reads the body that answers a tool call. A result stays as it was written. Throws a {@link Refusal}. */
export function readToolAnswer(body: Buffer, settings: Settings): ToolReply {
  const [field] = scan(jsonBytes(body), settings).children ?? [];
  if (field && field.size > settings.MAX_TOOL_BYTES)
    throw new Refusal("too_large", `The answer is larger than ${settings.MAX_TOOL_BYTES} bytes (MAX_TOOL_BYTES).`);
  if (field?.key === "result") return { result: field.text };
  const message: unknown = field?.key === "error" ? Reflect.get(Object(JSON.parse(field.text)), "message") : undefined;
  if (typeof message === "string") return { error: message };
  throw new Refusal("invalid_request", `${SHAPE}.`);
}
