import { QUICK_FUNCTIONS, SLOW_FUNCTIONS } from "@fnq/engine";
import { callHost } from "../isolate/host.ts";
import { defineLazyProperty } from "../isolate/lazy.ts";
import { quickFunctions, slowFunctions } from "../isolate/remote.ts";
import * as streams from "./zlib-streams.ts" with { lazy: "true" };

const STREAM_CLASSES = "Gzip Gunzip Deflate Inflate DeflateRaw InflateRaw Unzip BrotliCompress BrotliDecompress";

const constants = callHost<Record<string, number>>("zlib.constants");

export const zlib: Record<string, unknown> = {
  ...quickFunctions("zlib", QUICK_FUNCTIONS.zlib),
  ...slowFunctions("zlib", SLOW_FUNCTIONS.zlib),
  constants,
};

// Older packages read these from the module itself.
for (const [name, value] of Object.entries(constants)) {
  if (name.startsWith("Z_")) Object.defineProperty(zlib, name, { value });
}

// The streams take milliseconds to load.
for (const name of STREAM_CLASSES.split(" ")) {
  defineLazyProperty(zlib, name, () => streams.classes[name]);
  zlib[`create${name}`] = (options?: object): unknown => Reflect.construct(zlib[name] as Function, [options]);
}
