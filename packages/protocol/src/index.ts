export * from "./check.ts";
export * from "./profiles.ts";
export * from "./refusal.ts";
export * from "./run.ts";
export * from "./sizes.ts";
export type * from "./history.ts";
export type * from "./limits.ts";
export * from "./warning.ts";
export * from "./run-json.ts";
