export * from "./confidential.ts";
export * from "./input-names.ts";
export * from "./read-body.ts";
export * from "./read-request.ts";
export * from "./timeout.ts";
