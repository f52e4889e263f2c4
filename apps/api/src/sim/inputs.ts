import { jsonMembers, scanJson } from "@fnq/json";
// Rearranges an executor's inputs into one layer of a run's. Values are moved as text, never serialised again.
import { blockKey, Refusal } from "@fnq/protocol";
import type { Layer, Parts } from "@fnq/requests";
import type { ExecuteFields, WorkflowVariable } from "./execute-schema.ts";

/** The JSON text of each value, by key. */
type Members = Map<string, string>;

/** Names that a function is given anyway, or that JavaScript does not let go of. */
const NEVER_GLOBAL = ["params", "environmentVariables", "globalThis", "undefined", "NaN", "Infinity"];

const membersOf = (parts: Parts, field: string): Members => parts.get(field)?.members() ?? new Map();
const objectOf = (members: Iterable<[string, string]>): string =>
  `{${Array.from(members, ([key, text]) => `${JSON.stringify(key)}:${text}`).join(",")}}`;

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
  if (typeof value !== "string") return undefined;
  if (type === "number") return JSON.stringify(Number(value));
  if (type === "boolean") return String(value.trim().toLowerCase() === "true");
  return type === "json" || type === "object" || type === "array" ? embeddedJson(value, maxDepth) : undefined;
}

function variablesOf({ workflowVariables }: ExecuteFields, parts: Parts, maxDepth: number): Members {
  const variables: Members = new Map();
  for (const [id, entry] of membersOf(parts, "workflowVariables")) {
    const variable = workflowVariables?.[id];
    if (!variable?.name) continue;
    const text = converted(variable, maxDepth) ?? jsonMembers(entry).get("value") ?? "null";
    // Fields are case-sensitive here, and Sim's editor writes a variable's name as it writes a block's.
    if (!variables.has(blockKey(variable.name))) variables.set(blockKey(variable.name), text);
    variables.set(variable.name, text);
  }
  return variables;
}

/** Of two names that are one block, the later wins unless it has no output. A block with no output did not run. */
function blocksOf({ blockNameMapping }: ExecuteFields, parts: Parts, variables: Members): [string, string][] {
  const outputs = membersOf(parts, "blockData");
  const blocks = new Map<string, [name: string, text: string]>();
  for (const [name, id] of Object.entries(blockNameMapping ?? {})) {
    const output = outputs.get(id);
    if (output !== undefined || !blocks.has(blockKey(name))) blocks.set(blockKey(name), [name, output ?? "null"]);
  }
  if (variables.size > 0) blocks.set("variable", ["variable", objectOf(variables)]);
  return [...blocks.values()];
}

export function inputsOf(
  fields: ExecuteFields,
  parts: Parts,
  { MAX_REQUEST_BYTES, MAX_JSON_DEPTH }: { MAX_REQUEST_BYTES: number; MAX_JSON_DEPTH: number },
): Layer {
  const params = membersOf(parts, "params");
  // The executor's own bookkeeping, which is not for the function to see.
  params.delete("_context");

  const blocks = blocksOf(fields, parts, variablesOf(fields, parts, MAX_JSON_DEPTH));
  // Many names can stand for one output, and each gets a copy.
  if (blocks.reduce((sum, [, text]) => sum + text.length, 0) > 2 * MAX_REQUEST_BYTES) {
    throw new Refusal("too_large", "blockNameMapping repeats blockData past twice MAX_REQUEST_BYTES.");
  }

  const globals = new Map([...membersOf(parts, "contextVariables"), ...(fields.isCustomTool ? params : [])]);
  for (const name of NEVER_GLOBAL) globals.delete(name);

  const layer = new Map([
    ["params", objectOf(params)],
    ["blocks", objectOf(blocks)],
  ]);
  if (globals.size > 0) layer.set("globals", objectOf(globals));
  return { input: objectOf(layer), blockNames: blocks.map(([name]) => name), paramNames: [...params.keys()] };
}
