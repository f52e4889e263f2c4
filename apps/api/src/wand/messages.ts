// What the model is told. The lists of modules, globals and blocked names are the ones that the check judges by.
import { AGENT_GLOBALS, BLOCKED_IN_AGENT, FROZEN_ADVICE, ISOLATE_MODULES } from "@fnq/engine";
import type { CheckResult, Language, Profile } from "@fnq/protocol";
import type { GenerateRequest, InputShape } from "./read-request.ts";

const LANGUAGE_NAMES: Record<Language, string> = {
  javascript: "JavaScript",
  typescript: "TypeScript",
  python: "Python",
};

/** Of each kind of input. */
const MAX_LIST_CHARS = 16_000;
const MAX_DIAGNOSTICS = 20;

const BODY = "Write the body of an async function, with no function around it. Use await, and return the result.";
const REFERENCES =
  "A reference is bound as a value before the code runs, so it needs no quotes. Call methods outside it. " +
  "Use only the names that are listed as inputs.";
const WEB_APIS = "fetch, URL, Buffer, crypto, Intl, timers and web streams are globals. There is no process.";

function workflowRules({ language, engine, packages }: GenerateRequest): string[] {
  const modules =
    engine === "isolate" ? `Only these modules can be imported: ${ISOLATE_MODULES.workflow.join(", ")}.` : undefined;
  return [
    BODY,
    "Read a block's output as <block.field[0].other>, a variable as {{NAME}}, and params directly.",
    REFERENCES,
    ...(language === "python"
      ? ["Use the standard library. params is a dict, and references give dicts and lists."]
      : [WEB_APIS, modules ?? "Import one of Node's modules only if the task needs it."]),
    ...(packages.length > 0 ? [`These packages can be imported as well: ${packages.join(", ")}.`] : []),
  ];
}

function toolRules(): string[] {
  return [
    BODY,
    "Read a block's output as {{block.field[0].other}}, a variable as {{NAME}}, and params directly.",
    REFERENCES,
    WEB_APIS,
    `Only these modules can be imported: ${ISOLATE_MODULES.tool.join(", ")}.`,
  ];
}

function agentRules(): string[] {
  const adviceFor = ([name, message]: [string, string]): string => message.slice(name.length).replace(/^.*?\. /, "");
  const blocked = Map.groupBy(BLOCKED_IN_AGENT, adviceFor);
  return [
    "Write a strict ES module whose default export is a function of (params, context). It may be async, or an " +
      "async generator that yields progress. It returns the result.",
    `The only globals are: ${AGENT_GLOBALS.join(", ")}.`,
    `Only these modules can be imported: ${ISOLATE_MODULES.agent.join(", ")}.`,
    FROZEN_ADVICE,
    ...Array.from(blocked, ([advice, uses]) => `Not available: ${uses.map(([name]) => name).join(", ")}. ${advice}`),
  ];
}

const RULES: Record<Profile, (request: GenerateRequest) => string[]> = {
  workflow: workflowRules,
  tool: toolRules,
  agent: agentRules,
};

function callRules({ language, tools, apis }: GenerateRequest): string[] {
  const python = language === "python";
  const tool = python ? 'tools.NAME({"key": value})' : "await tools.NAME(input)";
  const api = python
    ? 'apis.execute(NAME, {"path": …, "query": …, "body": …})'
    : "await apis.execute(NAME, {path, query, body})";
  return [
    ...(tools.length > 0 ? [`Call a tool with ${tool}. Its input and its result are JSON.`] : []),
    ...(apis.length > 0 ? [`Call an API with ${api}. Each option may be left out.`] : []),
    ...(apis.length > 0 ? ["An API's reply has ok, status, headers and body, which is parsed if it is JSON."] : []),
  ];
}

export function rulesMessage(request: GenerateRequest): string {
  const { profile, language } = request;
  return [
    `You write one ${LANGUAGE_NAMES[language]} function for a workflow platform.`,
    "Answer with its whole code in one Markdown code block, and nothing else. The rules:",
    ...[...RULES[profile](request), ...callRules(request), "The result must be JSON."].map((rule) => `- ${rule}`),
  ].join("\n");
}

/** As many of the entries as fit, or nothing if there are none. */
function list(heading: string, entries: string[]): string[] {
  let charsLeft = MAX_LIST_CHARS;
  const shown = entries.filter((entry) => (charsLeft -= entry.length + 3) >= 0);
  const lines = [...shown, ...(shown.length < entries.length ? ["(and more)"] : [])].map((entry) => `- ${entry}`);
  return entries.length === 0 ? [] : [[`${heading}:`, ...lines].join("\n")];
}

/** In a fence that is longer than any within the code. */
export function fenced(code: string, language: Language): string {
  const longest = code.matchAll(/`+/g).reduce((most, [run]) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${code}\n${fence}`;
}

const typed = (inputs: InputShape[]): string[] => inputs.map(({ name, shape }) => `${name}: ${shape}`);

export function taskMessage(request: GenerateRequest): string {
  const { prompt, code, profile, language, params, blocks, context, env, tools } = request;
  const apis = request.apis.map(({ name, placeholders }) =>
    placeholders.length > 0 ? `${name}, whose path needs ${placeholders.join(", ")}` : name,
  );
  const inputs = [
    ...list("Fields of params", typed(params)),
    ...(profile === "agent"
      ? list("Fields of context", typed(context))
      : [...list("Blocks", typed(blocks)), ...list("Variables, which are strings", env)]),
    ...list("Tools", tools),
    ...list("APIs", apis),
  ];
  return [
    ...(inputs.length > 0 ? inputs : ["The function has no inputs."]),
    ...(code?.trim()
      ? [`The function is now:\n${fenced(code, language)}`, `Change it as follows:\n${prompt}`]
      : [`Write a function that does this:\n${prompt}`]),
  ].join("\n\n");
}

export function correctionMessage({ diagnostics }: CheckResult): string {
  const problems = diagnostics
    .slice(0, MAX_DIAGNOSTICS)
    .map(({ line, column, message }) => `Line ${line}, column ${column}: ${message}`);
  return [...list("That code failed its check", problems), "Answer with the whole corrected code."].join("\n\n");
}
