import { callHost } from "../isolate/host.ts";
import * as domException from "./dom-exception.ts" with { lazy: "true" };

function convert(operation: string, args: unknown[]): string {
  if (args.length === 0) throw new TypeError(`${operation} needs 1 argument.`);
  const text = `${args[0] as string}`;
  try {
    return callHost(`web.${operation}`, text);
  } catch (error) {
    throw domException.restoreDomException(error as Error);
  }
}

export const atob = (...args: unknown[]): string => convert("atob", args);
export const btoa = (...args: unknown[]): string => convert("btoa", args);
