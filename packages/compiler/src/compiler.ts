import { LRUCache } from "lru-cache";
import type { Piscina } from "piscina";
import type { Compilation, Source } from "./compilation.ts";
import { compile } from "./compile.ts";

/** Up to here a parse takes a few milliseconds at worst, which is less than a thread would cost. */
const INLINE_CHARS = 8192;
const CACHE_CHARS = 32 * 1024 * 1024;

/** {@link compile} with a cache, and with large sources kept off the caller's thread. */
export class Compiler {
  readonly #cache = new LRUCache<string, Compilation>({
    maxSize: CACHE_CHARS,
    sizeCalculation: ({ program }, key) => 1000 + 3 * key.length + 100 * (program?.segments.length ?? 0),
  });
  #threads: Promise<Piscina<Source, Compilation>> | undefined;

  /** `signal` is asked for only when a thread is needed. Aborting it ends that thread's work. */
  compile(source: Source, signal: () => AbortSignal): Compilation | Promise<Compilation> {
    const { code, ...options } = source;
    const key = JSON.stringify(options) + code;
    const remember = (compilation: Compilation): Compilation => {
      this.#cache.set(key, compilation);
      return compilation;
    };
    return (
      this.#cache.get(key) ??
      (code.length <= INLINE_CHARS ? remember(compile(source)) : this.#compileInThread(source, signal()).then(remember))
    );
  }

  async #compileInThread(source: Source, signal: AbortSignal): Promise<Compilation> {
    this.#threads ??= import("piscina").then(
      ({ Piscina }) =>
        new Piscina({
          filename: new URL("./compile-task.ts", import.meta.url).href,
          name: "compile",
          minThreads: 0,
          maxThreads: 4,
          idleTimeout: 60_000,
        }),
    );
    return (await this.#threads).run(source, { signal });
  }

  async close(): Promise<void> {
    await (await this.#threads)?.destroy();
  }
}
