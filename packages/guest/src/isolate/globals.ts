import type { Callable } from "@fnq/engine";
import * as buffer from "../node/buffer.ts" with { lazy: "true" };
import * as crypto from "../node/crypto.ts" with { lazy: "true" };
import { createConsole } from "../run/console.ts";
import { defineProperty } from "../run/primordials.ts";
import * as abort from "../web/abort.ts" with { lazy: "true" };
import * as base64 from "../web/base64.ts" with { lazy: "true" };
import * as blob from "../web/blob.ts" with { lazy: "true" };
import * as clone from "../web/clone.ts" with { lazy: "true" };
import * as compression from "../web/compression.ts" with { lazy: "true" };
import * as webCrypto from "../web/crypto.ts" with { lazy: "true" };
import * as domException from "../web/dom-exception.ts" with { lazy: "true" };
import * as events from "../web/events.ts" with { lazy: "true" };
import * as fetch from "../web/fetch.ts" with { lazy: "true" };
import * as formData from "../web/form-data.ts" with { lazy: "true" };
import * as headers from "../web/headers.ts" with { lazy: "true" };
import * as messageChannel from "../web/message-channel.ts" with { lazy: "true" };
import { STREAM_CLASSES } from "../web/stream-classes.ts";
import * as streams from "../web/streams.ts" with { lazy: "true" };
import * as textStreams from "../web/text-streams.ts" with { lazy: "true" };
import * as text from "../web/text.ts" with { lazy: "true" };
import * as timers from "../web/timers.ts" with { lazy: "true" };
import * as urlPattern from "../web/url-pattern.ts" with { lazy: "true" };
import * as url from "../web/url.ts" with { lazy: "true" };
import * as calls from "./calls.ts" with { lazy: "true" };
import { chargeIntl, chargeResizableBuffers } from "./external-memory.ts";
import { current } from "./host.ts";
import { defineLazyProperty, lazily } from "./lazy.ts";

const global = globalThis as Record<string, unknown>;

export function defineGlobal(name: string, value: unknown): void {
  defineProperty(global, name, { __proto__: null, value, writable: true, configurable: true } as PropertyDescriptor);
}

function defineLazily(module: object, ...names: string[]): void {
  for (const name of names) defineLazyProperty(global, name, () => (module as Record<string, unknown>)[name]);
}

/** Its callbacks would run after their run had ended, in the time of another. The standard allows never calling them. */
function inertFinalizationRegistry(): Record<string, unknown> {
  return {
    FinalizationRegistry: class {
      register(): void {}
      unregister(): boolean {
        return false;
      }
    },
  };
}

/** Workflow and tool code has these only when its request does. */
export function defineCallable(callable: Callable, jsonDepth: number): void {
  if (callable.tools) defineGlobal("tools", calls.isolateTools(callable, jsonDepth));
  if (callable.apis)
    defineGlobal(
      "apis",
      calls.isolateApis(() => buffer.Buffer.prototype),
    );
}

/** The globals of the workflow and tool profiles. */
export function installFunctionGlobals(): void {
  // These allocate where the isolate's memory limit does not look.
  delete global.WebAssembly;
  delete global.SharedArrayBuffer;
  chargeResizableBuffers();
  const intl = Intl;
  defineLazily(
    lazily(() => ({ Intl: chargeIntl(intl) })),
    "Intl",
  );
  defineLazily(lazily(inertFinalizationRegistry), "FinalizationRegistry");

  global.console = createConsole(() => current().run);
  defineLazily(
    timers,
    "setTimeout",
    "setInterval",
    "setImmediate",
    "clearTimeout",
    "clearInterval",
    "clearImmediate",
    "queueMicrotask",
    "performance",
  );
  defineLazily(fetch, "fetch", "Request", "Response");
  defineLazily(streams, ...STREAM_CLASSES);
  defineLazily(textStreams, "TextEncoderStream", "TextDecoderStream");
  defineLazily(compression, "CompressionStream", "DecompressionStream");
  defineLazily(headers, "Headers");
  defineLazily(formData, "FormData");
  defineLazily(blob, "Blob", "File");
  defineLazily(events, "Event", "CustomEvent", "EventTarget");
  defineLazily(messageChannel, "MessageChannel", "MessagePort", "MessageEvent");
  defineLazily(abort, "AbortController", "AbortSignal");
  defineLazily(domException, "DOMException");
  defineLazily(url, "URL", "URLSearchParams");
  defineLazily(urlPattern, "URLPattern");
  defineLazily(buffer, "Buffer");
  defineLazily(text, "TextEncoder", "TextDecoder");
  defineLazily(base64, "atob", "btoa");
  defineLazily(clone, "structuredClone");
  defineLazily(crypto, "crypto");
  defineLazily(webCrypto, "Crypto", "CryptoKey", "SubtleCrypto");
}
