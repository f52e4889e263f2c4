// The part of the protocol that loads no library, for guests and for processes that must start fast.
export * from "./agent-dialect.ts";
export * from "./coalesce.ts";
export * from "./engine.ts";
export type * from "./fetch-messages.ts";
export * from "./host-modules.ts";
export * from "./host-names.ts";
export * from "./parse-json.ts";
export * from "./profiles.ts";
export * from "./program.ts";
export * from "./refusal.ts";
export * from "./run.ts";
export * from "./sizes.ts";
export * from "./stop.ts";
export * from "./task.ts";
export * from "./check.ts";
export * from "./reusable-globals.ts";
