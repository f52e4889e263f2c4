export * from "./json-text.ts";
export * from "./plain.ts";
export * from "./read-request.ts";
export * from "./request-schema.ts";
export * from "./settings.ts";
