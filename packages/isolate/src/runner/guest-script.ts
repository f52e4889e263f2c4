import { readFileSync } from "node:fs";
import { distFile } from "@fnq/protocol/dist-file";
import type ivm from "isolated-vm";

/** The guest's bundle. It is parsed once in a runner; later isolates take V8's cache of it. */
export class GuestScript {
  readonly #source = readFileSync(distFile("isolate-guest.js"), "utf8");
  #cachedData: ivm.ExternalCopy<ArrayBuffer> | undefined;

  compileIn(isolate: ivm.Isolate): ivm.Script {
    const cachedData = this.#cachedData;
    const script = isolate.compileScriptSync(this.#source, {
      filename: "fnq",
      cachedData,
      produceCachedData: !cachedData,
    });
    this.#cachedData ??= (script as ivm.CachedDataResult).cachedData;
    return script;
  }
}
