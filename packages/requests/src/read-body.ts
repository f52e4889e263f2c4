import { isUtf8 } from "node:buffer";
import { JsonLimitError, type JsonPart, type JsonText, type Outline, parseJson, scanJson } from "@fnq/json";
import { Refusal } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import type { z } from "zod";

export const invalid = (message: string): Refusal => new Refusal("invalid_request", message);

/** A caller's name for something, as a message quotes it. */
export const excerpt = (name: string): string => JSON.stringify(name.length > 100 ? `${name.slice(0, 100)}…` : name);

/** Times MAX_REQUEST_ENTRIES: the values that a body may have outside its inputs and its `items`. */
const VALUES_FACTOR = 20;

/** How to read an object or an array. A child that has no layout is parsed. */
export interface Layout {
  kind: Outline["kind"];
  /** The setting that limits its entries, if that is not MAX_REQUEST_ENTRIES. */
  limit?: "MAX_BATCH_ITEMS";
  /** "unread" is for what only the guest reads, or nobody. If it is an object or an array, the schema sees an empty one. */
  child?(key: string): Layout | "unread" | undefined;
}

export interface BodyShape<Body> {
  schema: z.ZodType<Body>;
  layout: Layout;
  /** How many levels lie above its inputs. */
  levels: number;
}

/** A body's fields, each as it was written. */
export type Parts = Map<string, JsonPart>;

export const partsOf = ({ children }: JsonPart): Parts => new Map(children?.map((child) => [child.key, child]));

function describeIssue(issue: z.core.$ZodIssue, body: unknown): string {
  const field = issue.path.join(".").slice(0, 200);
  if (issue.code === "unrecognized_keys") {
    return `Unknown field ${issue.keys.slice(0, 5).map(excerpt).join(", ")}${field && ` in ${field}`}.`;
  }
  const given = issue.path.reduce<unknown>((value, key) => Reflect.get(Object(value), key), body);
  return given === undefined ? `${field} is required.` : `${field}: ${issue.message.replace("Invalid input: ", "")}.`;
}

/** Building a value takes many times its text, so they are counted first. What it returns throws once there are too many. */
function valueCounter(settings: Settings): (count: number) => void {
  const most = VALUES_FACTOR * settings.MAX_REQUEST_ENTRIES;
  // An item has two inputs.
  let left = most + 3 * settings.MAX_BATCH_ITEMS;
  return (count) => {
    if ((left -= count) >= 0) return;
    const setting = `${VALUES_FACTOR} times MAX_REQUEST_ENTRIES`;
    throw new Refusal("too_large", `The body has more than ${most} values outside its inputs (${setting}).`);
  };
}

function outlineOf(layout: Layout, settings: Settings, spend: (count: number) => void): Outline {
  const child = (key: string): Outline | undefined => {
    spend(1);
    const inner = layout.child?.(key);
    return typeof inner === "object" ? outlineOf(inner, settings, spend) : undefined;
  };
  return { kind: layout.kind, most: settings[layout.limit ?? "MAX_REQUEST_ENTRIES"], child };
}

function refusalFor(error: unknown, settings: Settings): Refusal {
  if (error instanceof Refusal) return error;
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

function valueOf(part: JsonPart, layout: Layout | "unread" | undefined, spend: (count: number) => void): unknown {
  if (!part.isObject && !part.isArray) return JSON.parse(part.text);
  if (layout === "unread") return part.isObject ? {} : [];
  if (!part.children) {
    spend(part.countValues());
    return parseJson(part.text);
  }
  const read = (child: JsonPart): unknown => valueOf(child, layout?.child?.(child.key), spend);
  return part.isArray
    ? part.children.map(read)
    : Object.fromEntries(part.children.map((child) => [child.key, read(child)]));
}

/** A body without its byte order mark. Throws a {@link Refusal} unless it is UTF-8. */
export function jsonBytes(given: JsonText): Buffer {
  const bytes = typeof given === "string" ? Buffer.from(given) : given;
  if (!isUtf8(bytes)) throw invalid("The body must be JSON in UTF-8.");
  return bytes.subarray(bytes.toString("utf8", 0, 3) === "\uFEFF" ? 3 : 0);
}

/** Validates a JSON body, and gives each field both as a value and as it was written. */
export function readBody<Body>(
  given: JsonText,
  shape: BodyShape<Body>,
  settings: Settings,
): { fields: Body; parts: Parts } {
  const json = jsonBytes(given);
  const spend = valueCounter(settings);
  let root: JsonPart;
  try {
    root = scanJson(json, outlineOf(shape.layout, settings, spend), settings.MAX_JSON_DEPTH + shape.levels);
  } catch (error) {
    throw refusalFor(error, settings);
  }
  if (!root.children) throw invalid("The body must be a JSON object.");

  const body = valueOf(root, shape.layout, spend);
  const { data, error } = shape.schema.safeParse(body);
  if (!error) return { fields: data, parts: partsOf(root) };
  const issues = error.issues.slice(0, 5).map((issue) => describeIssue(issue, body));
  throw invalid(issues.join(" "));
}
