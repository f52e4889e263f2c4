import { chargeClone } from "../isolate/external-memory.ts";
import { callHost } from "../isolate/host.ts";
import { isObject } from "../run/json.ts";
import * as domException from "./dom-exception.ts" with { lazy: "true" };
import { anyInterface, CLONE, requireArguments, toList, toOptions } from "./webidl.ts";

const refusal = (message: string): Error => new domException.DOMException(message, "DataCloneError");

const isDomException = (value: unknown): value is domException.DOMException =>
  value instanceof Error && value instanceof domException.DOMException;

/**
 * To V8, a Blob or a URL is an ordinary object with no fields, so its clone has `{}` in their place. This walks the
 * original and the clone side by side, and lets each such object copy itself, or refuse. It calls no getter again.
 */
function restoreInterfaces(original: unknown, clone: unknown, restored: Map<object, object>): unknown {
  if (!isObject(original) || !isObject(clone) || ArrayBuffer.isView(clone)) return clone;
  if (restored.has(clone)) return restored.get(clone);
  let own: object | undefined;
  if (CLONE in original) own = (original[CLONE] as () => object)();
  else if (isDomException(original)) own = new domException.DOMException(original.message, original.name);
  restored.set(clone, own ?? clone);
  if (own) return own;

  const restore = (from: unknown, to: unknown): unknown => restoreInterfaces(from, to, restored);
  if (clone instanceof Map || clone instanceof Set) {
    const originals = [...(original as typeof clone).entries()];
    const entries = [...clone.entries()];
    clone.clear();
    for (const [index, [key, value]] of entries.entries()) {
      const restoredKey = restore(originals[index]?.[0], key);
      if (clone instanceof Set) clone.add(restoredKey);
      else clone.set(restoredKey, restore(originals[index]?.[1], value));
    }
    return clone;
  }
  for (const key of clone instanceof Error ? ["cause"] : Object.keys(clone)) {
    const value: unknown = Reflect.get(clone, key);
    if (isObject(value)) Reflect.set(clone, key, restore(Object.getOwnPropertyDescriptor(original, key)?.value, value));
  }
  return clone;
}

function toTransferable(item: unknown): ArrayBuffer {
  if (!(item instanceof ArrayBuffer) || item.detached)
    throw refusal("Only an attached ArrayBuffer can be transferred.");
  return item;
}

/** Crossing to the host and back is V8's own structured clone. */
export function structuredClone(value: unknown, options?: { transfer?: unknown }): unknown {
  requireArguments("structuredClone", arguments.length, 1);
  const { transfer = [] } = toOptions(options);
  const buffers = toList("transfer", transfer, toTransferable);
  if (new Set(buffers).size < buffers.length) throw refusal("An ArrayBuffer can be transferred only once.");
  let clone: unknown;
  try {
    clone = callHost("web.echo", value);
  } catch (error) {
    throw error instanceof TypeError ? refusal(error.message) : error;
  }
  chargeClone(clone);
  if (anyInterface || isDomException(value)) clone = restoreInterfaces(value, clone, new Map());
  for (const buffer of buffers) buffer.transfer(0);
  return clone;
}
