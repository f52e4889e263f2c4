import { isUtf8 } from "node:buffer";
import type { z } from "zod";
import { type JsonChild, jsonChildren, NestingError } from "./json-text.ts";
import { parseJson } from "./parse-json.ts";
import { Refusal } from "./refusal.ts";
import type { JsonText } from "./task.ts";

export const invalid = (message: string): Refusal => new Refusal("invalid_request", message);

/** A caller's name for something, as a message quotes it. */
export const excerpt = (name: string): string => JSON.stringify(name.length > 100 ? `${name.slice(0, 100)}…` : name);

export interface BodyShape<Body> {
  schema: z.ZodType<Body>;
  /** The objects that only the guest reads. They are given with their keys, and null for each value. */
  unparsed: string[];
  /** How many levels lie between a field and the inputs in it. */
  envelopeDepth?: number;
}

function describeIssue(issue: z.core.$ZodIssue, body: unknown): string {
  const field = issue.path.join(".").slice(0, 200);
  if (issue.code === "unrecognized_keys") {
    return `Unknown field ${issue.keys.slice(0, 5).map(excerpt).join(", ")}${field && ` in ${field}`}.`;
  }
  const given = issue.path.reduce<unknown>((value, key) => Reflect.get(Object(value), key), body);
  return given === undefined ? `${field} is required.` : `${field}: ${issue.message.replace("Invalid input: ", "")}.`;
}

/** For valid JSON, in which only white space comes before the first token. */
const isObject = (json: Buffer): boolean => json.find((byte) => byte > 0x20) === "{".charCodeAt(0);

function scan(json: Buffer, maxDepth: number, envelopeDepth: number): JsonChild[] {
  try {
    return jsonChildren(json, maxDepth + envelopeDepth);
  } catch (error) {
    if (!(error instanceof NestingError)) throw invalid(`The body is not valid JSON: ${(error as Error).message}.`);
    throw new Refusal(
      "too_large",
      `${error.key.slice(0, 100) || "The body"} nests more than ${maxDepth} levels deep (MAX_JSON_DEPTH).`,
    );
  }
}

/** Validates a JSON body, and gives each field both as a value and as its original text. */
export function readBody<Body>(
  given: JsonText,
  { schema, unparsed, envelopeDepth = 0 }: BodyShape<Body>,
  maxDepth: number,
): { fields: Body; texts: Map<string, Buffer> } {
  const bytes = typeof given === "string" ? Buffer.from(given) : given;
  if (!isUtf8(bytes)) throw invalid("The body must be JSON in UTF-8.");
  const json = bytes.subarray(bytes.toString("utf8", 0, 3) === "\uFEFF" ? 3 : 0);
  const children = scan(json, maxDepth, envelopeDepth);
  if (!isObject(json)) throw invalid("The body must be a JSON object.");
  const valueOf = (child: JsonChild): unknown =>
    unparsed.includes(child.key) && isObject(child.bytes)
      ? Object.fromEntries(child.keys.map((key) => [key, null]))
      : parseJson(child.bytes.toString());
  const body = Object.fromEntries(children.map((child) => [child.key, valueOf(child)]));

  const { data, error } = schema.safeParse(body);
  if (error)
    throw invalid(
      error.issues
        .slice(0, 5)
        .map((issue) => describeIssue(issue, body))
        .join(" "),
    );
  return { fields: data, texts: new Map(children.map((child) => [child.key, child.bytes])) };
}
