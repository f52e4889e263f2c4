import type { Profile } from "@fnq/protocol";

/** What each profile may import without leaving the isolate. Any import sends workflow code to a sandbox. */
export const ISOLATE_MODULES = {
  workflow: [],
  tool: [
    "assert",
    "assert/strict",
    "buffer",
    "crypto",
    "events",
    "path",
    "querystring",
    "stream",
    "stream/promises",
    "stream/web",
    "string_decoder",
    "timers",
    "timers/promises",
    "url",
    "util",
    "zlib",
  ],
  agent: ["crypto", "apis"],
} as const satisfies Record<Profile, readonly string[]>;

/** The name under which a profile's isolate offers a module, if it does. */
export function isolateModule(profile: Profile, specifier: string): string | undefined {
  const name = specifier.replace(/^node:/, "");
  return (ISOLATE_MODULES[profile] as readonly string[]).includes(name) ? name : undefined;
}

export function importNotAllowedMessage(profile: Profile, specifier: string): string {
  const allowed = ISOLATE_MODULES[profile].join(", ");
  return `The module "${specifier.slice(0, 200)}" cannot be imported in the ${profile} profile. Allowed modules: ${allowed}.`;
}
