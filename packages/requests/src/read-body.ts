import { isUtf8 } from "node:buffer";
import { JsonLimitError, type JsonPart, type JsonText, type Outline, parseJson, scanJson } from "@fnq/json";
import { Refusal } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import type { z } from "zod";

export const invalid = (message: string): Refusal => new Refusal("invalid_request", message);

/** A caller's name for something, as a message quotes it. */
export const excerpt = (name: string): string => JSON.stringify(name.length > 100 ? `${name.slice(0, 100)}…` : name);

/** An object that only the guest reads. The schema sees its keys, with null for each value. */
const INPUT: Outline = { kind: "object" };

export interface BodyShape<Body> {
  schema: z.ZodType<Body>;
  /** The fields that are inputs. Those of each of a batch's `items` are too. */
  inputs: readonly string[];
  /** The objects and arrays whose entries are each validated, so that their number must be limited. */
  collections: Record<string, Outline["kind"]>;
  isBatch?: boolean;
}

/** A body's fields, each as it was written. */
export type Parts = Map<string, JsonPart>;

const partsOf = ({ children }: JsonPart): Parts => new Map(children?.map((child) => [child.key, child]));

function describeIssue(issue: z.core.$ZodIssue, body: unknown): string {
  const field = issue.path.join(".").slice(0, 200);
  if (issue.code === "unrecognized_keys") {
    return `Unknown field ${issue.keys.slice(0, 5).map(excerpt).join(", ")}${field && ` in ${field}`}.`;
  }
  const given = issue.path.reduce<unknown>((value, key) => Reflect.get(Object(value), key), body);
  return given === undefined ? `${field} is required.` : `${field}: ${issue.message.replace("Invalid input: ", "")}.`;
}

function outlineOf({ inputs, collections, isBatch }: BodyShape<unknown>, settings: Settings): Outline {
  const most = settings.MAX_REQUEST_ENTRIES;
  const item: Outline = { kind: "object", most, child: (key) => (inputs.includes(key) ? INPUT : undefined) };
  const child = (key: string): Outline | undefined => {
    if (isBatch && key === "items") return { kind: "array", most: settings.MAX_BATCH_ITEMS, child: () => item };
    const kind = Object.hasOwn(collections, key) ? collections[key] : undefined;
    return kind ? { kind, most } : item.child?.(key);
  };
  return { ...item, child };
}

function refusalFor(error: unknown, settings: Settings): Refusal {
  if (!(error instanceof JsonLimitError)) return invalid(`The body is not valid JSON: ${(error as Error).message}.`);
  const field = error.field.slice(0, 100) || "The body";
  const setting = field === "items" ? "MAX_BATCH_ITEMS" : "MAX_REQUEST_ENTRIES";
  return new Refusal(
    "too_large",
    error.limit === "depth"
      ? `${field} nests more than ${settings.MAX_JSON_DEPTH} levels deep (MAX_JSON_DEPTH).`
      : `${field} has more than ${settings[setting]} entries (${setting}).`,
  );
}

function valueOf(part: JsonPart, outline: Outline | undefined): unknown {
  if (!part.children) return parseJson(part.text);
  const read = (child: JsonPart): unknown => (outline === INPUT ? null : valueOf(child, outline?.child?.(child.key)));
  return outline?.kind === "array"
    ? part.children.map(read)
    : Object.fromEntries(part.children.map((child) => [child.key, read(child)]));
}

/** Validates a JSON body, and gives each field both as a value and as it was written. */
export function readBody<Body>(
  given: JsonText,
  shape: BodyShape<Body>,
  settings: Settings,
): { fields: Body; parts: Parts } {
  const bytes = typeof given === "string" ? Buffer.from(given) : given;
  if (!isUtf8(bytes)) throw invalid("The body must be JSON in UTF-8.");
  const json = bytes.subarray(bytes.toString("utf8", 0, 3) === "\uFEFF" ? 3 : 0);
  const outline = outlineOf(shape, settings);
  let root: JsonPart;
  try {
    // The body is one level, and a batch has two more between it and its items' inputs.
    root = scanJson(json, outline, settings.MAX_JSON_DEPTH + (shape.isBatch ? 3 : 1));
  } catch (error) {
    throw refusalFor(error, settings);
  }
  if (!root.children) throw invalid("The body must be a JSON object.");

  const body = valueOf(root, outline);
  const { data, error } = shape.schema.safeParse(body);
  if (!error) return { fields: data, parts: partsOf(root) };
  const issues = error.issues.slice(0, 5).map((issue) => describeIssue(issue, body));
  throw invalid(issues.join(" "));
}
