import type { Settings } from "./settings.ts";

export const PROFILES = ["workflow", "tool", "agent"] as const;
export type Profile = (typeof PROFILES)[number];

export const LANGUAGES = ["javascript", "python"] as const;
export type Language = (typeof LANGUAGES)[number];

/** What each profile may import without leaving the isolate. Any import sends workflow code to a sandbox. */
export const ISOLATE_MODULES = {
  workflow: [],
  tool: ["crypto", "buffer", "url", "querystring", "path", "util", "events", "zlib"],
  agent: ["crypto", "apis"],
} as const satisfies Record<Profile, readonly string[]>;

type TimeoutSettings = Pick<Settings, "EXECUTION_TIMEOUT_FREE" | "EXECUTION_TIMEOUT_MAX">;

/** The timeout that a run gets, after its profile's default and floor and the operator's cap. */
export function effectiveTimeoutMs(profile: Profile, asked: number | undefined, settings: TimeoutSettings): number {
  const { byDefault, floor } = {
    workflow: { byDefault: settings.EXECUTION_TIMEOUT_FREE * 1000, floor: 1000 },
    tool: { byDefault: 10_000, floor: 1 },
    agent: { byDefault: 30_000, floor: 1 },
  }[profile];
  return Math.min(Math.max(Math.ceil(asked ?? byDefault), floor), settings.EXECUTION_TIMEOUT_MAX * 1000);
}

/** Block names ignore case, spaces and dots. Two names are one block when their keys are equal. */
export function blockKey(name: string): string {
  return name.normalize().toLowerCase().replaceAll(/[\s.]/g, "");
}

/** The name under which a profile's isolate offers a module, if it does. */
export function isolateModule(profile: Profile, specifier: string): string | undefined {
  const name = specifier.replace(/^node:/, "");
  return (ISOLATE_MODULES[profile] as readonly string[]).includes(name) ? name : undefined;
}

export function importNotAllowedMessage(profile: Profile, specifier: string): string {
  const allowed = ISOLATE_MODULES[profile].join(", ");
  return `The module "${specifier.slice(0, 200)}" cannot be imported in the ${profile} profile. Allowed modules: ${allowed}.`;
}
