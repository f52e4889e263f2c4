export type { ExecutionHooks } from "./execution.ts";
export { Executor, type ExecutorObserver } from "./executor.ts";
