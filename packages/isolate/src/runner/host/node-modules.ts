// The functions of Node's modules that guests may call. Their arguments are untrusted.
import crypto from "node:crypto";
import path from "node:path/posix";
import querystring from "node:querystring";
import url from "node:url";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { isOverlongHost, QUICK_FUNCTIONS, SLOW_FUNCTIONS, SUBTLE_FUNCTIONS } from "@fnq/engine";
import { measured } from "./handles.ts";

export type HostFunction = (...args: never[]) => unknown;

/** An invalid domain converts to the empty string. */
const ofDomain = (convert: (domain: string) => string) => (domain: string) =>
  isOverlongHost(domain) ? "" : convert(domain);

const MODULES = {
  crypto,
  path,
  querystring,
  url: { ...url, domainToASCII: ofDomain(url.domainToASCII), domainToUnicode: ofDomain(url.domainToUnicode) },
  zlib,
};

const TAKES_KEY_MATERIAL = /^(create|importKey|unwrapKey)/;

function functionsOf(
  prefix: string,
  owner: object,
  names: string[],
  adapt = (found: HostFunction) => found,
): [string, HostFunction][] {
  return names.map((name) => {
    const bound = adapt(Reflect.get(owner, name) as HostFunction).bind(owner);
    return [`${prefix}.${name}`, TAKES_KEY_MATERIAL.test(name) ? measured(bound) : bound];
  });
}

function fromModules(
  lists: Record<string, string[]>,
  adapt?: (found: HostFunction) => HostFunction,
): [string, HostFunction][] {
  return Object.entries(lists).flatMap(([name, names]) =>
    functionsOf(name, MODULES[name as keyof typeof MODULES], names, adapt),
  );
}

export const quickFunctions: ReadonlyMap<string, HostFunction> = new Map([
  ...fromModules(QUICK_FUNCTIONS),
  ...functionsOf("random", crypto, ["randomBytes", "randomInt"]),
  ["web.createTextDecoder", (...args: ConstructorParameters<typeof TextDecoder>) => new TextDecoder(...args)],
]);

export const slowFunctions: ReadonlyMap<string, HostFunction> = new Map([
  ...fromModules(SLOW_FUNCTIONS, (found) => promisify(found as () => void)),
  ...functionsOf("subtle", crypto.subtle, SUBTLE_FUNCTIONS),
]);

/** The argument in which a function is told how much to make. */
const SIZE_ARGUMENT: Record<string, number> = {
  "random.randomBytes": 0,
  "crypto.pbkdf2": 3,
  "crypto.scrypt": 2,
  "subtle.deriveBits": 2,
};

/** Keeps a call from making more in the runner than the isolate could have held. */
export function withinMemory(operation: string, args: unknown[], limitBytes: number): unknown[] {
  const sizes = args.flatMap((argument, index) => {
    if (index === SIZE_ARGUMENT[operation]) return [Number(argument) / (operation === "subtle.deriveBits" ? 8 : 1)];
    // The `length` of a key that is to be made is in bits.
    const { outputLength, maxmem, length } = Object(argument) as Record<string, unknown>;
    return [outputLength, maxmem, Number(length) / 8];
  });
  if (sizes.some((size) => Number(size) > limitBytes)) {
    throw new RangeError(
      `${operation.replace(/^\w+\./, "")} was asked for more than the function's memory (limits.memoryMb, or else ISOLATE_MEMORY_MB).`,
    );
  }
  if (!operation.startsWith("zlib.") || !slowFunctions.has(operation)) return args;
  const options = Object(args[1]) as zlib.ZlibOptions;
  const maxOutputLength = Math.min(options.maxOutputLength ?? Infinity, limitBytes);
  return [args[0], { ...options, maxOutputLength, info: false, chunkSize: undefined }];
}
