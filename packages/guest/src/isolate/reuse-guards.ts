import type { ReuseGuards } from "@fnq/engine";

/** Guarding this many costs as much as a fresh context does. */
const MOST_SLOPPY_FUNCTIONS = 1000;

export function needsFreshContext(): never {
  throw new TypeError("This needs a fresh context.");
}

/** A property that can be seen, but neither read nor written. */
export const UNUSABLE = { get: needsFreshContext, set: needsFreshContext };

let sloppyFunctions = 0;

export const guards: ReuseGuards = {
  entry:
    (entry) =>
    (...inputs) => {
      sloppyFunctions = 0;
      const value = entry(...inputs);
      return "then" in Object(value) ? needsFreshContext() : value;
    },
  sloppyFunction(strict) {
    if (++sloppyFunctions > MOST_SLOPPY_FUNCTIONS) needsFreshContext();
    Object.defineProperty(strict, "arguments", UNUSABLE);
    return Object.defineProperty(strict, "caller", UNUSABLE);
  },
  receiver: (_, receiver) => (Object(receiver) === receiver ? receiver : needsFreshContext()),
};
