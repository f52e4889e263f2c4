import type { Binding, Callable, Path } from "@fnq/engine";
import { parseJson } from "@fnq/json";
import { hasLongInteger, mayHaveRounded, quoteLongIntegers, stringifyExactly } from "./long-integers.ts";
import { defineProperty, hasOwn, String, stringify } from "./primordials.ts";

type Values = Record<string, unknown>;
export type Inputs = Record<Path[0] | "context", Values> & { globals?: Values; callable?: Callable };

/** Each layer is the JSON text of an object with some of the inputs. A later layer's names replace an earlier one's. */
export function parseInputs(layers: string[], env: string): Inputs {
  const inputs: Partial<Inputs> = {};
  for (const text of layers) {
    const layer = parseJson(text) as Partial<Inputs>;
    for (const root of ["params", "blocks", "context", "globals"] as const) {
      if (layer[root]) inputs[root] = inputs[root] ? { ...inputs[root], ...layer[root] } : layer[root];
    }
    if (hasOwn(layer, "callable")) inputs.callable = layer.callable;
  }
  return { params: {}, blocks: {}, context: {}, ...inputs, env: parseJson(env) as Values };
}

/** Throws where the global object is frozen, so that no run goes on without its globals. */
export function defineGlobals(globals: Values): void {
  for (const [name, value] of Object.entries(globals)) {
    defineProperty(globalThis, name, { value, writable: true, enumerable: true, configurable: true });
  }
}

/** Follows own keys only, which include `length`, so that a path never reaches a prototype. */
function follow(inputs: Inputs, path: Path): unknown {
  let value: unknown = inputs;
  for (const key of path) {
    if (value === null || value === undefined || !hasOwn(value as object, key)) return undefined;
    value = (value as Values)[key];
  }
  return value;
}

const ERRORS = { ReferenceError, TypeError, EvalError };

/** Reads every reference once, before the author's code can change anything. */
export function bind(bindings: Binding[], inputs: Inputs, layers: string[]): unknown[] {
  let quoted: Inputs | false | undefined;
  const textAt = (path: Path): string => {
    const value = follow(inputs, path);
    if (typeof value === "string") return value;
    const json = String(stringify(value));
    if (!mayHaveRounded(json)) return json;
    quoted ??= layers.some(hasLongInteger) && parseInputs(layers.map(quoteLongIntegers), "{}");
    return quoted && path[0] !== "env" ? stringifyExactly(value, follow(quoted, path)) : json;
  };

  const refs: unknown[] = [];
  for (const [slot, binding] of bindings.entries()) {
    if ("value" in binding) {
      const value = follow(inputs, binding.value);
      // The code is about to turn this one into text, so it can have the digits in place of the rounded number.
      const wantsDigits = binding.inString && Number.isInteger(value);
      refs[slot] = wantsDigits ? textAt(binding.value) : value;
    } else if ("text" in binding) {
      refs[slot] = binding.text.map((part) => (typeof part === "string" ? part : textAt(part))).join("");
    } else {
      const refuse = (): never => {
        throw new ERRORS[binding.throws.name](binding.throws.message);
      };
      defineProperty(refs, slot, { get: refuse, set: refuse });
    }
  }
  return refs;
}
