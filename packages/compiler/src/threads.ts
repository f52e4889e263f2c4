import { addAbortListener } from "node:events";
import type { Piscina } from "piscina";
import type { Compilation, Source } from "./compilation.ts";

const THREADS = 2;
const IDLE_MS = 60_000;
/** Several times what a megabyte of ordinary code needs. */
const HEAP_MB = 320;
const TOO_COMPLEX: Compilation = {
  engine: "isolate",
  diagnostics: [
    { code: "syntax_error", message: "The code is too large to be compiled. Pass data as params.", line: 1, column: 1 },
  ],
  warnings: [],
  references: { blocks: [], env: [] },
};

/**
 * Threads that compile, shared by all tenants.
 *
 * The pool serves its queue in order, so a tenant that sent a thousand sources would keep everyone else waiting
 * behind them. Each tenant therefore has one source in the pool at a time, and the rest wait in a line of its own.
 * One tenant never takes every thread, and several take turns.
 */
export class CompilerThreads {
  #pool: Promise<Piscina<Source, Compilation>> | undefined;
  /** For each tenant with work, when the last of it will be over. */
  readonly #lineEnds = new Map<string, Promise<unknown>>();

  /** Calls `work` when the tenant's earlier work is over. Rejects as soon as `signal` is aborted. */
  async inTurn<Result>(tenant: string, signal: AbortSignal, work: () => Result | Promise<Result>): Promise<Result> {
    const done = Promise.resolve(this.#lineEnds.get(tenant)).then(() => {
      signal.throwIfAborted();
      return work();
    });
    const lineEnd = Promise.allSettled([done]).then(() => {
      if (this.#lineEnds.get(tenant) === lineEnd) this.#lineEnds.delete(tenant);
    });
    this.#lineEnds.set(tenant, lineEnd);

    const aborted = Promise.withResolvers<never>();
    const listener = addAbortListener(signal, () => aborted.reject(signal.reason));
    return Promise.race([done, aborted.promise]).finally(() => listener[Symbol.dispose]());
  }

  /** Aborting `signal` ends the thread. */
  async compile(source: Source, signal: AbortSignal): Promise<Compilation> {
    this.#pool ??= import("piscina").then(
      ({ Piscina }) =>
        new Piscina({
          filename: new URL("./thread-entry.ts", import.meta.url).href,
          name: "compile",
          minThreads: 0,
          maxThreads: THREADS,
          idleTimeout: IDLE_MS,
          resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
        }),
    );
    return (await this.#pool).run(source, { signal }).catch((error: NodeJS.ErrnoException) => {
      if (error.code === "ERR_WORKER_OUT_OF_MEMORY") return TOO_COMPLEX;
      throw error;
    });
  }

  async close(): Promise<void> {
    await (await this.#pool)?.destroy();
  }
}
