export * from "./first-children.ts";
export * from "./json-text.ts";
export * from "./key-search.ts";
export * from "./parse-json.ts";
