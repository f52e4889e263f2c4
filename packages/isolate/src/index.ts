export { IsolateEngine } from "./supervisor/isolate-engine.ts";
export type { IsolateObserver, IsolateSettings, RunnerEnd, RunnerFigures } from "./supervisor/options.ts";
