export * from "./json-text.ts";
export * from "./parse-json.ts";
