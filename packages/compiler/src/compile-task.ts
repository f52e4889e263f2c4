// The entry point of the compiler's threads.
export { compile as default } from "./compile.ts";
