// Errors that happened outside the guest, as the author's code gets them.
import type { HostError } from "@fnq/engine";
import { defineProperty, Error } from "./primordials.ts";

const ERRORS: Record<string, ErrorConstructor> = { TypeError, RangeError, SyntaxError, URIError };

/** As on a built-in error, the name is not enumerable. */
export function setName(error: Error, value: string): Error {
  const descriptor = { __proto__: null, value, writable: true, configurable: true };
  return defineProperty(error, "name", descriptor);
}

export function toError({ name, message, code }: HostError): Error {
  const error = new (Object.hasOwn(ERRORS, name) ? (ERRORS[name] ?? Error) : Error)(message);
  if (error.name !== name) setName(error, name);
  return code === undefined ? error : Object.assign(error, { code });
}

/** Gives an error the frames of an earlier call, for when it is made with none of the author's on the stack. */
export function thrownAt<Thrown extends Error>(callSite: Error, error: Thrown): Thrown {
  error.stack = `${error.name}: ${error.message}${String(callSite.stack).replace(/^.*/, "")}`;
  return error;
}
