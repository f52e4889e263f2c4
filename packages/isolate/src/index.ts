export { IsolateEngine } from "./supervisor/isolate-engine.ts";
export type { IsolateObserver, IsolateSettings, RunnerEnd } from "./supervisor/options.ts";
