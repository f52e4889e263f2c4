import type { Profile } from "@fnq/protocol";

/** Those of Node's modules that only compute. */
const PURE_MODULES = [
  "assert",
  "assert/strict",
  "buffer",
  "crypto",
  "events",
  "path",
  "path/posix",
  "perf_hooks",
  "querystring",
  "stream",
  "stream/consumers",
  "stream/promises",
  "stream/web",
  "string_decoder",
  "timers",
  "timers/promises",
  "url",
  "util",
  "util/types",
  "zlib",
] as const;

/** The modules that an isolate offers to each profile. Workflow code can import its `packages` there too. */
export const ISOLATE_MODULES = {
  workflow: PURE_MODULES,
  tool: PURE_MODULES,
  agent: ["crypto", "apis"],
} as const satisfies Record<Profile, readonly string[]>;

/** The name under which a profile's isolate offers a module, if it does. */
export function isolateModule(profile: Profile, specifier: string): string | undefined {
  const name = specifier.replace(/^node:/, "");
  return (ISOLATE_MODULES[profile] as readonly string[]).includes(name) ? name : undefined;
}

export const USE_SANDBOX = 'Run the function in a sandbox, with "engine": "sandbox".';

export function importNotAllowedMessage(profile: Profile, specifier: string): string {
  const module = `The module "${specifier.slice(0, 200)}"`;
  const allowed = ISOLATE_MODULES[profile].join(", ");
  return profile === "workflow"
    ? `${module} cannot be imported in an isolate. ${USE_SANDBOX} An isolate has the function's packages, and: ${allowed}.`
    : `${module} cannot be imported in the ${profile} profile. Allowed modules: ${allowed}.`;
}
