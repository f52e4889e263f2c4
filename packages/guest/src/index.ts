// What runs beside the author's code in any engine. The isolate's own additions start at isolate/boot.ts.
export { createConsole } from "./run/console.ts";
export { GuestRun, type GuestEngine, type GuestPayload, type ProgramFactory } from "./run/guest-run.ts";
export { createApis } from "./calls/apis.ts";
export type { CallChannel } from "./calls/channel.ts";
export { createTools } from "./calls/tools.ts";
export { commonJsNamespace, type Namespace } from "./run/namespace.ts";
export { thrownAt, toError } from "./run/host-errors.ts";
