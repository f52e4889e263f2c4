// What runs beside the author's code in any engine. The isolate's own additions start at isolate/boot.ts.
export { createConsole } from "./run/console.ts";
export { GuestRun, type GuestEngine, type GuestPayload, type ProgramFactory } from "./run/guest-run.ts";
