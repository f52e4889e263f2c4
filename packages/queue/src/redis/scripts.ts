// Loads the Lua scripts. Each is one file, joined to the libraries that its `-- @include` lines name.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { distFile } from "@fnq/assets";

const SCRIPTS = [
  "accept",
  "answer-call",
  "append-events",
  "call-tools",
  "cancel-batch",
  "cancel-run",
  "cancel-workflow",
  "claim",
  "deployment",
  "figures",
  "finish",
  "finish-slices",
  "heartbeat",
  "leave",
  "mark",
  "migrate-v1",
  "names",
  "read",
  "read-batch",
  "read-history",
  "receive",
  "release",
  "reserve-outcome",
  "reserve-request",
  "sweep",
] as const;
export type Script = (typeof SCRIPTS)[number];
export type Argument = string | number;

/** A Redis that is out of memory must refuse new runs, and still let those that it has end, which frees some. */
const NEEDS_MEMORY: Script[] = ["accept", "reserve-request"];

const FOLDER = import.meta.filename.endsWith(".ts") ? join(import.meta.dirname, "../lua") : distFile("lib/lua");

/** Adds a file's source to `sources`, after those of the libraries that it includes. */
function include(name: string, sources: Map<string, string>): void {
  if (sources.has(name)) return;
  const source = readFileSync(join(FOLDER, `${name}.lua`), "utf8");
  for (const [, library] of source.matchAll(/^-- @include (\S+)/gm)) include(`lib/${library}`, sources);
  sources.set(name, source);
}

/**
 * Redis makes a script's functions anew for each call. For each local that a function uses, Lua searches the locals of
 * the enclosing function from the last one back, and the most used ones come first. So all that follows the counters
 * goes in an inner function, which finds those only once. That saves about 15 µs a call.
 */
function sourceOf(script: Script): string {
  const sources = new Map<string, string>();
  include(script, sources);
  const texts = [...sources.values()];
  const inner = texts.splice([...sources.keys()].indexOf("lib/counters") + 1);
  return [...texts, "return (function()", ...inner, "end)()"].join("\n");
}

/** The scripts as ioredis takes them. Each becomes a method of the client, for {@link callScript}. */
export function loadScripts(): Record<string, { lua: string; numberOfKeys: number }> {
  return Object.fromEntries(
    SCRIPTS.map((script) => {
      const shebang = NEEDS_MEMORY.includes(script) ? "#!lua" : "#!lua flags=allow-oom";
      return [commandName(script), { numberOfKeys: 2, lua: `${shebang}\n${sourceOf(script)}` }];
    }),
  );
}

const commandName = (script: Script): string => `fnq:${script}`;

/** Calls a script on a client, or adds it to a pipeline. */
export function callScript<ScriptReply>(client: object, script: Script, keys: string[], args: Argument[]): ScriptReply {
  return (client as Record<string, (keys: string[], args: Argument[]) => ScriptReply>)[commandName(script)]!(
    keys,
    args,
  );
}
