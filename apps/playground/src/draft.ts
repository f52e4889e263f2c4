import type { RunRequest } from "@fnq/client";
import type { Language, Profile } from "@fnq/protocol";
import { hasChildren, parseExact } from "./exact-json.ts";

export const INPUT_TITLES = { params: "Params", blocks: "Blocks", env: "Variables", context: "Context", apis: "APIs" };
export type InputName = keyof typeof INPUT_TITLES;
export const INPUT_NAMES = Object.keys(INPUT_TITLES) as InputName[];

/** The inputs of each profile, and how its code reads them. */
export const PROFILE_INPUTS: Record<Profile, Partial<Record<InputName, string>>> = {
  workflow: { params: "params", blocks: "<name.field>", env: "{{NAME}}" },
  tool: { params: "{{name}}", blocks: "{{name.field}}", env: "{{NAME}}" },
  agent: { params: "1st argument", context: "2nd argument", apis: "apis.execute" },
};

/** What the author has typed, which need not be valid. */
export interface Draft {
  profile: Profile;
  language: Language;
  code: string;
  timeout: string;
  packages: string;
  inputs: Partial<Record<InputName, string>>;
}

export interface Fault {
  field: InputName | "timeout";
  message: string;
}

function readObject(text: string): Record<string, unknown> {
  const value = parseExact(text.trim() ? text : "{}");
  if (!hasChildren(value) || Array.isArray(value)) throw new Error("Must be a JSON object.");
  return value;
}

/** The request that a draft stands for, less the fields that have a fault. The API judges the rest. */
export function readDraft(draft: Draft): { request: RunRequest; faults: Fault[] } {
  const { profile, language, code, timeout, packages } = draft;
  const request: RunRequest = { profile, language, code };
  const faults: Fault[] = [];

  for (const field of INPUT_NAMES.filter((name) => name in PROFILE_INPUTS[profile])) {
    try {
      Object.assign(request, { [field]: readObject(draft.inputs[field] ?? "") });
    } catch (error) {
      faults.push({ field, message: (error as Error).message });
    }
  }

  if (/^\s*\d+\s*$/.test(timeout)) request.timeoutMs = Number(timeout);
  else if (timeout.trim()) faults.push({ field: "timeout", message: "Must be a whole number of milliseconds." });

  if (packages.trim()) request.packages = packages.trim().split(/\s+/);
  return { request, faults };
}

export const describeFault = ({ field, message }: Fault): string =>
  `${field === "timeout" ? "Timeout" : INPUT_TITLES[field]}: ${message}`;
