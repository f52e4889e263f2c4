import { BUNDLE_FILE } from "@fnq/engine";
import type ivm from "isolated-vm";

/**
 * A bundle of packages, in a runner. The first isolate that needs it compiles it, and the others take V8's bytecode.
 * That holds code only, so tenants can share it.
 */
export class BundleScript {
  readonly id: string;
  readonly bytes: number;
  readonly #source: string;
  #cachedData: ivm.ExternalCopy<ArrayBuffer> | undefined;
  #hasLearnt = false;

  constructor(id: string, source: Uint8Array) {
    this.id = id;
    this.bytes = source.length;
    this.#source = Buffer.from(source.buffer, source.byteOffset, source.length).toString();
  }

  /** On the isolate's thread. */
  async compileIn(isolate: ivm.Isolate): Promise<ivm.Script> {
    const cachedData = this.#cachedData;
    const options = { filename: BUNDLE_FILE, cachedData, produceCachedData: !cachedData };
    const script: ivm.Script & ivm.CachedDataResult = await isolate.compileScript(this.#source, options);
    this.#cachedData ??= script.cachedData;
    return script;
  }

  /** V8 compiles a function when it is first called, so the bytecode is taken again, once, from an isolate that has used it. */
  async learnFrom(isolate: ivm.Isolate): Promise<void> {
    if (this.#hasLearnt) return;
    this.#hasLearnt = true;
    const options = { filename: BUNDLE_FILE, produceCachedData: true };
    const script: ivm.Script & ivm.CachedDataResult = await isolate.compileScript(this.#source, options);
    this.#cachedData = script.cachedData;
    script.release();
  }
}
