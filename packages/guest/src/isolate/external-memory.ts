// V8 allocates resizable buffers and Intl objects outside the isolate's memory limit, so a function could fill the
// runner with them. To charge for one, we tie a placeholder to it: an ordinary buffer of the same size, which the limit
// does count, and which is collected together with its owner.
import { apply, construct, getOwnPropertyDescriptor, getPrototypeOf } from "../run/primordials.ts";

type Callable = (...args: unknown[]) => unknown;

/** About what ICU allocates for a date formatter, the largest of its objects. */
const INTL_OBJECT_BYTES = 32 * 1024;

const { ArrayBuffer, Proxy } = globalThis;
const placeholders = new WeakMap<object, ArrayBuffer | undefined>();
const getPlaceholder = placeholders.get.bind(placeholders);
const setPlaceholder = placeholders.set.bind(placeholders);

function charge<Owner extends object>(owner: Owner, bytes: number): Owner {
  setPlaceholder(owner, undefined);
  setPlaceholder(owner, new ArrayBuffer(bytes));
  return owner;
}

/** Replaces a constructor, also where its instances lead to it, by one whose instances pass through `after`. */
function intercept<Constructor extends Function>(
  constructor: Constructor,
  after: (instance: object) => object,
): Constructor {
  // With no prototype, so that a trap added to Object.prototype cannot obtain the original.
  const traps = {
    __proto__: null,
    construct: (target: Constructor, args: unknown[], newTarget: Function) =>
      after(construct(target, args, newTarget) as object),
    apply: (target: Constructor, receiver: unknown, args: unknown[]) => after(apply(target, receiver, args) as object),
  };
  return (constructor.prototype.constructor = new Proxy(constructor, traps as ProxyHandler<Constructor>));
}

const prototype = ArrayBuffer.prototype as unknown as Record<"resize" | "transfer", Callable>;
const isResizable = getOwnPropertyDescriptor(prototype, "resizable")?.get as Callable;
const byteLength = getOwnPropertyDescriptor(prototype, "byteLength")?.get as Callable;
let anyResizable = false;

function weigh(buffer: object): object {
  if (!apply(isResizable, buffer, [])) return buffer;
  anyResizable = true;
  return charge(buffer, apply(byteLength, buffer, []) as number);
}

/** Charges the resizable buffers in a structured clone, which no constructor has made. */
export function chargeClone(clone: unknown): void {
  if (!anyResizable) return;
  const found = new Set([clone]);
  for (const value of found) {
    if (value instanceof ArrayBuffer) weigh(value);
    else if (ArrayBuffer.isView(value)) found.add(value.buffer);
    else if (value instanceof Map || value instanceof Set) for (const entry of value) found.add(entry);
    else if (value instanceof Error) found.add(value.cause);
    else if (typeof value === "object" && value) for (const entry of Object.values(value)) found.add(entry);
  }
}

export function chargeResizableBuffers(): void {
  const { resize, transfer } = prototype;
  globalThis.ArrayBuffer = intercept(ArrayBuffer, weigh);
  prototype.transfer = function (this: object, ...args) {
    const moved = apply(transfer, this, args) as object;
    setPlaceholder(this, undefined);
    return weigh(moved);
  };
  prototype.resize = function (this: object, length) {
    const bytes = +(length as number);
    try {
      if (apply(isResizable, this, [])) charge(this, bytes);
      apply(resize, this, [bytes]);
    } catch (error) {
      weigh(this);
      throw error;
    }
  };
}

/** Segments hold a copy of their text, and so does each of their iterators. */
function chargeSegments({ prototype: segmenters }: typeof Intl.Segmenter): void {
  const { segment } = segmenters;
  let iterate: Callable | undefined;
  segmenters.segment = function (input) {
    const text = `${input}`;
    const segments = apply(segment, this, [text]);
    if (!iterate) {
      // No other way leads to this prototype.
      const shared = getPrototypeOf(segments) as { [Symbol.iterator]: Callable };
      const original = (iterate = shared[Symbol.iterator]);
      shared[Symbol.iterator] = function () {
        return charge(apply(original, this, []) as object, getPlaceholder(this)?.byteLength ?? 0);
      };
    }
    return charge(segments, 2 * text.length);
  };
}

export function chargeIntl(intl: typeof Intl): typeof Intl {
  const members = intl as unknown as Record<string, unknown>;
  // The segmenter's forerunner, which is in no standard.
  delete members.v8BreakIterator;
  chargeSegments(intl.Segmenter);
  for (const name of Object.getOwnPropertyNames(intl)) {
    const member = members[name];
    if (typeof member === "function" && member.prototype)
      members[name] = intercept(member, (made) => charge(made, INTL_OBJECT_BYTES));
  }
  return intl;
}
