export type { RunHooks } from "./hosted-run.ts";
export { Executor, type ExecutorObserver } from "./executor.ts";
