// Rearranges Sim's inputs into one layer of a run's. Values are moved as bytes, and never parsed or serialised again.
import { type JsonPart, type JsonText, scanJson } from "@fnq/json";
import { blockKey, LARGE_INPUT_BYTES, Refusal } from "@fnq/protocol";
import { invalid, keySearch, type Parts } from "@fnq/requests";
import type { Settings } from "@fnq/settings";
import type { ExecuteFields, WorkflowVariable } from "./execute-schema.ts";

/** JSON in pieces, which are joined only once, as the inputs may be large. */
type Pieces = JsonText[];

/** Names that a function is given anyway, or that JavaScript does not let go of. */
const NEVER_GLOBAL = ["params", "environmentVariables", "globalThis", "undefined", "NaN", "Infinity"];
/** Sim's own bookkeeping in a custom tool's params, which is not for the function to see. */
export const CONTEXT = "_context";
const MAX_DROPPED = 100;

const isSeparator = (byte = 0): boolean => byte <= 0x20 || byte === 0x2c;
const objectOf = (members: Pieces[]): Pieces => [
  "{",
  ...members.flatMap((member, index) => (index > 0 ? [",", ...member] : member)),
  "}",
];
const keyed = (values: Iterable<[string, Pieces]>): Pieces =>
  objectOf(Array.from(values, ([key, value]) => [`${JSON.stringify(key)}:`, ...value]));

/** The values that an object has for these keys. */
export function pickMembers(object: JsonPart | undefined, keys: string[], settings: Settings): Map<string, Buffer> {
  const bytes = object?.bytes;
  if (!bytes || keys.length === 0) return new Map();
  const found = new Map(
    keySearch(keys, settings)
      .in(bytes)
      .map((member) => [member.key, member]),
  );
  const members = keys.flatMap((key) => found.get(key) ?? []);
  return new Map(members.map(({ key, start, end }) => [key, bytes.subarray(start, end)]));
}

/** An object's members but the `dropped` ones, as the stretches of text that lie between those. */
function membersExcept(object: JsonPart | undefined, dropped: string[], settings: Settings): Pieces[] {
  if (!object?.isObject) return [];
  const { bytes } = object;
  const gaps = keySearch(dropped, settings)
    .in(bytes)
    .filter(({ key }) => dropped.includes(key));
  if (gaps.length > MAX_DROPPED) throw invalid(`${object.key} repeats a key more than ${MAX_DROPPED} times.`);
  return [1, ...gaps.map(({ end }) => end)].flatMap((from, index) => {
    let to = gaps[index]?.keyStart ?? bytes.length - 1;
    while (from < to && isSeparator(bytes[from])) from++;
    while (from < to && isSeparator(bytes[to - 1])) to--;
    return from < to ? [[bytes.subarray(from, to)]] : [];
  });
}

/** A string that holds JSON gives that JSON, unless it is broken or nests too deeply. */
function embeddedJson(text: string, maxDepth: number): string | undefined {
  try {
    scanJson(text, undefined, maxDepth);
    return text.toWellFormed();
  } catch {
    return undefined;
  }
}

/** Editors keep a variable as it was typed, so a number or an object often arrives as a string. */
function converted({ type, value }: WorkflowVariable, maxDepth: number): string | undefined {
  if (value === null || value === undefined || typeof value === "object") return undefined;
  if (type === "boolean") return String(String(value).trim().toLowerCase() === "true");
  if (type === "number" && typeof value !== "number") return JSON.stringify(Number(value));
  const holdsJson = type === "json" || type === "object" || type === "array";
  return holdsJson && typeof value === "string" ? embeddedJson(value, maxDepth) : undefined;
}

function variablesOf({ workflowVariables }: ExecuteFields, parts: Parts, maxDepth: number): Map<string, Pieces> {
  const variables = new Map<string, Pieces>();
  const entries = new Map(parts.get("workflowVariables")?.children?.map((entry) => [entry.key, entry]));
  for (const [id, entry] of entries) {
    const variable = workflowVariables?.[id];
    if (!variable?.name) continue;
    const value = converted(variable, maxDepth) ?? entry.children?.findLast(({ key }) => key === "value")?.bytes;
    // Fields are case-sensitive here, and Sim's editor writes a variable's name as it writes a block's.
    if (!variables.has(blockKey(variable.name))) variables.set(blockKey(variable.name), [value ?? "null"]);
    variables.set(variable.name, [value ?? "null"]);
  }
  return variables;
}

/** Of two names that are one block, the later wins unless it has no output. A block with no output did not run. */
function blocksOf(fields: ExecuteFields, parts: Parts, settings: Settings): [name: string, output?: Pieces][] {
  const mapping = Object.entries(fields.blockNameMapping ?? {});
  const outputs = pickMembers(
    parts.get("blockData"),
    mapping.map(([, id]) => id),
    settings,
  );
  const blocks = new Map<string, [string, Pieces?]>();
  for (const [name, id] of mapping) {
    const output = outputs.get(id);
    if (output || !blocks.has(blockKey(name))) blocks.set(blockKey(name), [name, output && [output]]);
  }
  const variables = variablesOf(fields, parts, settings.MAX_JSON_DEPTH);
  if (variables.size > 0) blocks.set("variable", ["variable", keyed(variables)]);
  return [...blocks.values()];
}

export function inputsOf(
  fields: ExecuteFields,
  parts: Parts,
  settings: Settings,
): { input: JsonText; blockNames: string[]; blocksWithoutOutput: string[] } {
  const blocks = blocksOf(fields, parts, settings);
  const globals = [
    ...membersExcept(parts.get("contextVariables"), NEVER_GLOBAL, settings),
    ...(fields.isCustomTool ? membersExcept(parts.get("params"), [CONTEXT, ...NEVER_GLOBAL], settings) : []),
  ];
  const layer = new Map([
    ["params", objectOf(membersExcept(parts.get("params"), [CONTEXT], settings))],
    ["blocks", keyed(blocks.map(([name, output = ["null"]]) => [name, output]))],
  ]);
  if (globals.length > 0) layer.set("globals", objectOf(globals));

  const pieces = keyed(layer).map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece));
  const size = pieces.reduce((sum, { length }) => sum + length, 0);
  // Many names can stand for one output, and each gets a copy.
  if (size > 2 * settings.MAX_REQUEST_BYTES + LARGE_INPUT_BYTES)
    throw new Refusal("too_large", "blockNameMapping repeats blockData past twice MAX_REQUEST_BYTES.");
  const input = Buffer.concat(pieces, size);
  return {
    input: size > LARGE_INPUT_BYTES ? input : input.toString(),
    blockNames: blocks.map(([name]) => name),
    blocksWithoutOutput: blocks.flatMap(([name, output]) => (output ? [] : [name])),
  };
}
