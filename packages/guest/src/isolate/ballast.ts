// V8 allocates resizable buffers and Intl objects outside the isolate's memory limit. Each of them
// therefore keeps an ordinary buffer of its size alive, which the limit does count.
import { apply, construct, getOwnPropertyDescriptor } from "../run/primordials.ts";

type Callable = (...args: unknown[]) => unknown;

/** About what ICU allocates for a date formatter, the largest of its objects. */
const INTL_OBJECT_BYTES = 32 * 1024;

const { ArrayBuffer, Proxy } = globalThis;
const ballasts = new WeakMap<object, unknown>();
const setBallast = ballasts.set.bind(ballasts);

function charge<Owner extends object>(owner: Owner, bytes: number): Owner {
  setBallast(owner, undefined);
  setBallast(owner, new ArrayBuffer(bytes));
  return owner;
}

/** Replaces a constructor, also where its instances lead to it, by one whose instances pass through `after`. */
export function intercept<Constructor extends Function>(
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

export function chargeResizableBuffers(): void {
  const prototype = ArrayBuffer.prototype as unknown as Record<"resize" | "transfer", Callable>;
  const { resize, transfer } = prototype;
  const isResizable = getOwnPropertyDescriptor(prototype, "resizable")?.get as Callable;
  const byteLength = getOwnPropertyDescriptor(prototype, "byteLength")?.get as Callable;
  const weigh = (buffer: object): object =>
    apply(isResizable, buffer, []) ? charge(buffer, apply(byteLength, buffer, []) as number) : buffer;

  globalThis.ArrayBuffer = intercept(ArrayBuffer, weigh);
  prototype.transfer = function (this: object, ...args) {
    const moved = apply(transfer, this, args) as object;
    setBallast(this, undefined);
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

export function chargeIntl(intl: typeof Intl): typeof Intl {
  const members = intl as unknown as Record<string, unknown>;
  // A segmenter copies the text.
  const { segment } = intl.Segmenter.prototype;
  intl.Segmenter.prototype.segment = function (input) {
    const text = `${input}`;
    return charge(apply(segment, this, [text]), 2 * text.length);
  };
  for (const name of Object.getOwnPropertyNames(intl)) {
    const member = members[name];
    if (typeof member === "function" && member.prototype)
      members[name] = intercept(member, (made) => charge(made, INTL_OBJECT_BYTES));
  }
  return intl;
}
