import type { RunRequest } from "@fnq/client";
import { hasChildren, parseExactly } from "@fnq/client/exact-json";
import type { Language, Profile } from "@fnq/protocol";

export const INPUT_TITLES = { params: "Params", blocks: "Blocks", env: "Variables", context: "Context", apis: "APIs" };
export type InputName = keyof typeof INPUT_TITLES;
export const INPUT_NAMES = Object.keys(INPUT_TITLES) as InputName[];

/** The inputs of each profile, and how its code reads them. */
export const PROFILE_INPUTS: Record<Profile, Partial<Record<InputName, string>>> = {
  workflow: { params: "params", blocks: "<name.field>", env: "{{NAME}}", apis: "apis.execute(name)" },
  tool: { params: "{{name}}", blocks: "{{name.field}}", env: "{{NAME}}", apis: "apis.execute(name)" },
  agent: { params: "1st argument", context: "2nd argument", apis: "apis.execute(name)" },
};

/** What the author has typed, which need not be valid. */
export interface Draft {
  profile: Profile;
  /** The author's choice. It is kept while a profile that lacks it is selected. */
  language: Language;
  code: string;
  timeout: string;
  packages: string;
  /** Imports are to run in an isolate, wherever the server would send them. */
  inIsolate?: boolean;
  inputs: Partial<Record<InputName, string>>;
}

export function isSameDraft(one: Draft, other: Draft): boolean {
  const fields = ["profile", "language", "code", "timeout", "packages"] as const;
  return (
    fields.every((field) => one[field] === other[field]) &&
    !one.inIsolate === !other.inIsolate &&
    INPUT_NAMES.every((name) => (one.inputs[name] ?? "") === (other.inputs[name] ?? ""))
  );
}

export const isOffered = (language: Language, profile: Profile): boolean =>
  language !== "python" || profile === "workflow";

export interface FieldFault {
  field: InputName | "timeout";
  message: string;
}

function readObject(text: string): Record<string, unknown> {
  const value = parseExactly(text.trim() ? text : "{}");
  if (!hasChildren(value) || Array.isArray(value)) throw new Error("Must be a JSON object.");
  return value;
}

/** The request that a draft stands for, less the fields that have a fault. The API judges the rest. */
export function readDraft(draft: Draft): { request: RunRequest; faults: FieldFault[] } {
  const { profile, language, code, timeout, packages } = draft;
  const request: RunRequest = { profile, language: isOffered(language, profile) ? language : "javascript", code };
  const faults: FieldFault[] = [];

  for (const field of INPUT_NAMES.filter((name) => name in PROFILE_INPUTS[profile])) {
    // Outside the agent profile, even an empty `apis` would give the code that global.
    if (field === "apis" && profile !== "agent" && !draft.inputs.apis?.trim()) continue;
    try {
      Object.assign(request, { [field]: readObject(draft.inputs[field] ?? "") });
    } catch (error) {
      faults.push({ field, message: (error as Error).message });
    }
  }

  if (/^\s*\d+\s*$/.test(timeout)) request.timeoutMs = Number(timeout);
  else if (timeout.trim()) faults.push({ field: "timeout", message: "Must be a whole number of milliseconds." });

  if (profile === "workflow" && packages.trim()) request.packages = packages.trim().split(/\s+/);
  if (draft.inIsolate && profile === "workflow" && language !== "python") request.engine = "isolate";
  return { request, faults };
}

export const describeFault = ({ field, message }: FieldFault): string =>
  `${field === "timeout" ? "Timeout" : INPUT_TITLES[field]}: ${message}`;
