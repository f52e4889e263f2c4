import { LRUCache } from "lru-cache";
import type { Compilation, Source } from "./compilation.ts";
import { compile } from "./compile.ts";
import { CompilerThreads } from "./threads.ts";

/** Up to here a parse takes a few milliseconds, which is less than a thread would cost. */
const INLINE_CHARS = { javascript: 8192, typescript: 4096, python: 8192 };
/** Sources above this have threads of their own, so ordinary code never waits for one of them. */
const LARGE_CHARS = 128 * 1024;
const CACHE_CHARS = 32 * 1024 * 1024;

/** Python's parser takes tens of megabytes. A thread loads it, and gives them back when it has been idle. */
const needsThread = ({ code, language, check }: Source): boolean =>
  code.length > INLINE_CHARS[language] || (language === "python" && check !== undefined);

function sizeOf({ program, diagnostics, warnings }: Compilation, key: string): number {
  const edits = (program?.segments.length ?? 0) + (program?.erasure?.length ?? 0);
  const messages = [...diagnostics, ...warnings].reduce((sum, { message }) => sum + message.length, 0);
  return 1000 + 3 * key.length + 100 * edits + messages;
}

/** {@link compile} with a cache, and with long work kept off the caller's thread. */
export class Compiler {
  readonly #cache = new LRUCache<string, Compilation>({ maxSize: CACHE_CHARS, sizeCalculation: sizeOf });
  readonly #ordinary = new CompilerThreads();
  readonly #large = new CompilerThreads();
  #closed = false;

  /** `makeSignal` is called only when a thread is needed. Aborting its signal ends the wait and the work. */
  compile(source: Source, tenant: string, makeSignal: () => AbortSignal): Compilation | Promise<Compilation> {
    const { code, ...options } = source;
    const key = JSON.stringify(options) + code;
    const cached = this.#cache.get(key);
    if (cached) return cached;
    if (!needsThread(source)) return this.#remember(key, compile(source));

    const threads = code.length > LARGE_CHARS ? this.#large : this.#ordinary;
    const signal = makeSignal();
    return threads.inTurn(tenant, signal, async () => {
      if (this.#closed) throw new Error("The compiler was closed.");
      // An earlier run of the same batch may have compiled it meanwhile.
      return this.#cache.get(key) ?? this.#remember(key, await threads.compile(source, signal));
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([this.#ordinary.close(), this.#large.close()]);
  }

  #remember(key: string, compilation: Compilation): Compilation {
    this.#cache.set(key, compilation);
    return compilation;
  }
}
