// JavaScript rounds an integer of more than 53 bits when it parses it, so "/orders/<order.id>" would name another
// order. The digits are still in the inputs' JSON text. When a reference's text holds a number that may have been
// rounded, the inputs are parsed a second time with each long integer as a string, and the digits are taken from there.
// A reviver could read them too, but the Node 20 of a sandbox does not give revivers the source text.
import { type Fields, isObject } from "./json.ts";
import { isArray, keys, stringify } from "./primordials.ts";

/** For text from `stringify`, which gives numbers an exponent from 1e21 on. It may also be true of other text. */
export const mayHaveRounded = (json: string): boolean => /(?:^|[:,[])-?\d(?:\d{15}|[.\d]*e\+)/.test(json);

export const hasLongInteger = (json: string): boolean => /[\s:,[]-?\d{16}/.test(json);

/** The JSON text, with quotes around each integer of 16 digits or more. */
export function quoteLongIntegers(json: string): string {
  let inString = false;
  return json.replace(/\\.|"|(?<=[\s:,[])-?\d{16,}(?![\d.eE])/g, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' ? token : `"${token}"`;
  });
}

/** `value` as JSON. `quoted` is the same value, parsed after {@link quoteLongIntegers}. */
export function stringifyExactly(value: unknown, quoted: unknown): string {
  if (!isObject(value)) return typeof value === "number" && typeof quoted === "string" ? quoted : stringify(value);
  const entry = (key: string): string => stringifyExactly((value as Fields)[key], (quoted as Fields)[key]);
  if (isArray(value)) return `[${keys(value).map(entry).join()}]`;
  const fields = keys(value).map((key) => `${stringify(key)}:${entry(key)}`);
  return `{${fields.join()}}`;
}
