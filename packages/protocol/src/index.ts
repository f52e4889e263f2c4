export * from "./json-text.ts";
export * from "./plain.ts";
export { type Parts, readBody } from "./read-body.ts";
export * from "./read-request.ts";
export * from "./request-schema.ts";
export * from "./settings.ts";
