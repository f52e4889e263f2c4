// JSON writes an object's own enumerable fields. A promise, a Response or an instance with private fields keeps its
// content elsewhere, and would become `{}` without a word. This file finds such objects, and says what to do instead.
import { type Fields, hasData, isBoxed } from "./json.ts";
import {
  apply,
  functionToString,
  getOwnPropertyDescriptor,
  getPrototypeOf,
  isView,
  objectPrototype,
  ownKeys,
  Symbol,
} from "./primordials.ts";

export interface HiddenContent {
  /** A class's name, such as "Promise". */
  kind: string;
  advice: string;
}

export const PROMISE = { kind: "Promise", advice: "Use await, or await Promise.all(…) for a list of them." };
export const ITERATOR = { kind: "Iterator", advice: "Collect its items with Array.from(…)." };

/** These are refused whatever fields they have, as a library's version of one may show its internals. */
function adviceForTag(tag: string): string | undefined {
  switch (tag) {
    case "Response":
    case "Request":
      return "Read its body with await ….json() or await ….text(), or return fields of it.";
    case "Blob":
    case "File":
      return "Read it with await ….text(), or encode its bytes as base64.";
    case "ArrayBuffer":
    case "SharedArrayBuffer":
      return 'Encode it, as with Buffer.from(…).toString("base64").';
    case "DataView":
      return 'Encode its bytes, as with Buffer.from(….buffer).toString("base64").';
    case "ReadableStream":
      return "Read it first, as with await new Response(…).text().";
    case "FormData":
      return "Collect its entries with Array.from(…).";
    case "CryptoKey":
    case "KeyObject":
      return "Export the key first.";
    default:
      return undefined;
  }
}

/** Whether the class of `value`, or one that it extends, has a getter or uses a private field. */
function classKeepsState(value: object): boolean {
  for (let above: unknown = getPrototypeOf(value); above && above !== objectPrototype; above = getPrototypeOf(above)) {
    for (const key of ownKeys(above)) {
      const { get, value: member } = getOwnPropertyDescriptor(above, key) as Fields;
      if (get) return true;
      // Nothing but the source shows that a class has private fields.
      if (key === "constructor" && typeof member === "function" && apply(functionToString, member, []).includes(".#"))
        return true;
    }
  }
  return false;
}

/** For an object that is not plain and has no `jsonForm`. It is `undefined` if JSON would lose nothing. */
export function hiddenContent(value: object, tag: string): HiddenContent | undefined {
  if (tag === "Promise") return PROMISE;
  const advice = adviceForTag(tag);
  if (advice) return { kind: tag, advice };
  if (isView(value) || isBoxed(tag) || hasData(value)) return undefined;

  const { then, next, digest, constructor } = value as Fields;
  const kind = tag !== "Object" ? tag : (typeof constructor === "function" && constructor.name) || "Object";
  if (typeof then === "function") return PROMISE;
  if (typeof digest === "function") return { kind, advice: 'Finish it with .digest("hex").' };
  if (Symbol.asyncIterator in value) return { kind, advice: "Collect its items with for await." };
  if (typeof next === "function" && Symbol.iterator in value) return ITERATOR;
  if (Symbol.iterator in value) return { kind, advice: ITERATOR.advice };
  const keepsState =
    tag !== "Object" || ownKeys(value).some((key) => typeof key === "symbol") || classKeepsState(value);
  if (!keepsState) return undefined;
  return { kind, advice: "It has no public fields. Return the values that you need, or give it a toJSON method." };
}
