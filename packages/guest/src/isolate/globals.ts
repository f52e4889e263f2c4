import { createConsole } from "../run/console.ts";
import { defineProperty } from "../run/primordials.ts";
import { chargeIntl, chargeResizableBuffers } from "./ballast.ts";
import { current } from "./host.ts";
import { library } from "./library.ts";

const global = globalThis as Record<string, unknown>;

export function defineGlobal(name: string, value: unknown): void {
  defineProperty(global, name, { __proto__: null, value, writable: true, configurable: true } as PropertyDescriptor);
}

function defineLazily(load: () => object, ...names: string[]): void {
  for (const name of names) {
    defineProperty(global, name, {
      configurable: true,
      get() {
        const value = (load() as Record<string, unknown>)[name];
        // A global object that its author has frozen keeps the getter.
        Reflect.defineProperty(global, name, { __proto__: null, value, writable: true } as PropertyDescriptor);
        return value;
      },
      set: (value) => defineGlobal(name, value),
    });
  }
}

/** Its callbacks would run after their run had ended, in the time of another. The standard allows never calling them. */
function inertFinalizationRegistry(): object {
  return {
    FinalizationRegistry: class {
      register(): void {}
      unregister(): boolean {
        return false;
      }
    },
  };
}

/** The globals of the workflow and tool profiles. */
export function installFunctionGlobals(): void {
  // These allocate where the isolate's memory limit does not look.
  delete global.WebAssembly;
  delete global.SharedArrayBuffer;
  chargeResizableBuffers();
  const intl = Intl;
  defineLazily(() => ({ Intl: chargeIntl(intl) }), "Intl");
  defineLazily(inertFinalizationRegistry, "FinalizationRegistry");

  global.console = createConsole(() => current().run);
  defineLazily(
    library.timers,
    "setTimeout",
    "setInterval",
    "setImmediate",
    "clearTimeout",
    "clearInterval",
    "clearImmediate",
    "queueMicrotask",
    "performance",
  );
  defineLazily(library.fetch, "fetch", "Request", "Response");
  defineLazily(library.streams, "ReadableStream", "WritableStream", "TransformStream");
  defineLazily(library.headers, "Headers");
  defineLazily(library.formData, "FormData");
  defineLazily(library.blob, "Blob", "File");
  defineLazily(library.events, "AbortController", "AbortSignal", "Event", "EventTarget");
  defineLazily(library.domException, "DOMException");
  defineLazily(library.url, "URL", "URLSearchParams");
  defineLazily(library.buffer, "Buffer");
  defineLazily(library.text, "TextEncoder", "TextDecoder");
  defineLazily(library.base64, "atob", "btoa");
  defineLazily(library.clone, "structuredClone");
  defineLazily(library.crypto, "crypto");
}
