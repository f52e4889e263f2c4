// A run's variables are not in the environment of any process. An isolate has no `process`, so reading one from there
// throws. In a sandbox it is silently missing.
import type { Problem, Source } from "../compilation.ts";

const READ = /\b(process\.env|os\.environ|os\.getenv)(?:\??\.(?!get\()|(?:\.get\(|[[(])\s*["'`])(\w+)/g;
const ADVICE = "The run's variables are in environmentVariables, and {{NAME}} gives one of them.";

/** Warns of each variable that the code looks for only in the environment. */
export function variablesReadFromProcess(code: string, { names }: Source, referredTo: string[]): Problem[] {
  if (code.includes("environmentVariables")) return [];
  const unread = new Set(names?.env).difference(new Set(referredTo));
  return Array.from(code.matchAll(READ)).flatMap(({ 1: reader, 2: name = "", index }): Problem[] => {
    if (!unread.delete(name)) return [];
    const message = `${reader} does not have ${name.slice(0, 100)}. ${ADVICE}`;
    return [{ code: "not_in_process_env", message, offset: index }];
  });
}

export function withProcessAdvice(message: string): string {
  return message === "process is not defined" ? `${message}. ${ADVICE}` : message;
}
