export * from "./check.ts";
export * from "./profiles.ts";
export * from "./refusal.ts";
export * from "./run.ts";
export * from "./sizes.ts";
