// The entry point of the compiler's threads.
export { compile } from "./compile.ts";
