// What the API needs to know of Sim's code without compiling it. Each pattern takes time in proportion to the code.
import type { Language } from "@fnq/protocol";
import { type ParsedRequest, reveal } from "@fnq/requests";
import type { Ending, SecretNames } from "./answer.ts";

/** A token that is never closed ends with its line or with the code, so that nothing is scanned twice. */
const QUOTED = String.raw`"(?:[^"\\\n]+|\\[^])*"?|'(?:[^'\\\n]+|\\[^])*'?`;
const TEMPLATE = "`(?:[^`\\\\]+|\\\\[^])*`?";
const REGEX = String.raw`(?<=(?:[(,=:[!&|?{;>]|\breturn)\s{0,8})/(?:[^/\\\n[]+|\\.|\[(?:[^\]\\\n]+|\\.)*\]?)*/?`;
const JAVASCRIPT = new RegExp(String.raw`(//.*|/\*[^]*?(?:\*/|$))|(${QUOTED})|${TEMPLATE}|${REGEX}`, "g");
const PYTHON = new RegExp(String.raw`(#.*)|("""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|${QUOTED})`, "g");

const STORAGE_CALL = /(?<![\w$.])(sim\.(?:values|files))\.read\w*\s*\(/;
const PLACEHOLDER = /\{\{([^{}]+)\}\}/g;
/** Each mention of the variables, with the pattern that destructures them, or the name that is read from them. */
const VARIABLES =
  /(?:\{([^{}]*)\}\s*=[\s(]*)?(?<![\w$])(?:environmentVariables|envVars)\b(?:[\s)]*(?:(?:(?:\?\.\s*)?\[|\.\s*get\()\s*["'`]([^"'`\n]+)|\??\.\s*([\w$]+)))?/g;
/** In characters compared. Past it, the variables that are in doubt are all listed. */
const SEARCH_EFFORT = 20_000_000;

/** A regular expression or a nested template can be misread, so nothing that is unsafe may rest on this alone. */
function withoutComments(code: string, language: Language, keepStrings = true): string {
  return code.replace(language === "python" ? PYTHON : JAVASCRIPT, (token, comment?: string, quoted?: string) =>
    comment || (quoted && !keepStrings) ? " " : token,
  );
}

/** `sim.values` or `sim.files`, if the code calls on it. */
export function storageCall(code: string, language: Language): string | undefined {
  return STORAGE_CALL.test(code) ? STORAGE_CALL.exec(withoutComments(code, language, false))?.[1] : undefined;
}

/** The variables that this text names. `isOpen` says that it may get at others too, as through a computed key. */
function namesIn(code: string, env: Record<string, string>): { names: Set<string>; isOpen: boolean } {
  const names = new Set(code.matchAll(PLACEHOLDER).map(([, name = ""]) => name.trim()));
  let isOpen = false;
  for (const [, pattern, key, property] of code.matchAll(VARIABLES)) {
    const read = key ?? property;
    if (read !== undefined) names.add(read);
    else if (pattern?.includes("...")) return { names: new Set(Object.keys(env)), isOpen };
    else for (const field of pattern?.split(",") ?? []) names.add(/[^\s"'`[\]:=]+/.exec(field)?.[0] ?? "");
    isOpen ||= read === undefined ? (pattern?.includes("[") ?? true) : !Object.hasOwn(env, read);
  }
  return { names, isOpen };
}

/**
 * The variables that Sim must hide in its own logs. One too many makes it hide ordinary text, and one too few leaks a
 * secret. So those that the code plainly reads are listed, and those that it might have read, if the answer has
 * their value.
 */
export function variablesNamed({ spec, credentials }: ParsedRequest): SecretNames {
  const { code, language } = reveal({ spec, credentials, inputs: [] }).spec;
  const { env } = credentials;
  const { names: plain } = namesIn(withoutComments(code, language), env);
  const { names: possible, isOpen } = namesIn(code, env);
  const all = Object.keys(env);
  const inDoubt = all.filter((name) => !plain.has(name) && (isOpen || possible.has(name)));
  return (ending) => [...all.filter((name) => plain.has(name)), ...shownIn(ending, inDoubt, env)].sort();
}

function shownIn(ending: Ending, names: string[], env: Record<string, string>): string[] {
  if (names.length === 0) return names;
  const answer = `${ending.result}${JSON.stringify([ending.stdout, ending.error])}`;
  if (names.length * answer.length > SEARCH_EFFORT) return names;
  return names.filter((name) => env[name] && answer.includes(JSON.stringify(env[name]).slice(1, -1)));
}
