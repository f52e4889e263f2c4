import { type ISOLATE_MODULES, QUICK_FUNCTIONS } from "@fnq/engine";
import { library } from "../isolate/library.ts";
import { quickFunctions } from "../isolate/remote.ts";

type Name = (typeof ISOLATE_MODULES.tool)[number];

const MODULES: Record<Name, () => object> = {
  buffer: () => ({ ...library.buffer(), ...library.base64(), Blob: library.blob().Blob, File: library.blob().File }),
  crypto: () => library.crypto().crypto,
  events: library.emitter,
  path() {
    const path = { ...quickFunctions("path", QUICK_FUNCTIONS.path), sep: "/", delimiter: ":" };
    return Object.assign(path, { posix: path });
  },
  querystring: () => quickFunctions("querystring", QUICK_FUNCTIONS.querystring),
  url() {
    const { URL, URLSearchParams } = library.url();
    const legacy = quickFunctions("url", QUICK_FUNCTIONS.url);
    const format = (url: unknown): unknown => (url instanceof URL ? url.href : legacy.format?.(url));
    return { ...legacy, format, URL, URLSearchParams };
  },
  util: () => library.util().util,
  zlib: () => library.zlib().zlib,
};

const loaded = new Map<string, object>();

/** One of the tool profile's modules, by a name that has been checked. */
export function load(name: string): object {
  const module = loaded.get(name) ?? MODULES[name as Name]();
  loaded.set(name, module);
  return module;
}
