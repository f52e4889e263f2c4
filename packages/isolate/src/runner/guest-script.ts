import { readFileSync } from "node:fs";
import { distFile } from "@fnq/assets";
import type ivm from "isolated-vm";

/** The guest's bundle. A runner compiles it once, and later isolates take V8's cache of it. */
export class GuestScript {
  readonly #source = readFileSync(distFile("isolate-guest.js"), "utf8");
  #cachedData: ivm.ExternalCopy<ArrayBuffer> | undefined;

  compileIn(isolate: ivm.Isolate): ivm.Script {
    return isolate.compileScriptSync(this.#source, { filename: "fnq", cachedData: this.#cachedData });
  }

  /** V8 compiles a function when it is first called, so the cache is taken from an isolate that has served a run. It holds code only. */
  learnFrom(isolate: ivm.Isolate): void {
    if (this.#cachedData) return;
    const script = isolate.compileScriptSync(this.#source, { filename: "fnq", produceCachedData: true });
    this.#cachedData = (script as ivm.CachedDataResult).cachedData;
    script.release();
  }
}
