// What the `assert` package gets as `util`. Formatting is loaded only when an assertion fails.
import * as formatting from "./inspect.ts" with { lazy: "true" };

export { types } from "./util-types.ts";

export const inspect = Object.assign((value: unknown, options: object): string => formatting.inspect(value, options), {
  custom: Symbol.for("nodejs.util.inspect.custom"),
});

/**
 * The `Object` of the package's deep comparison. That was ported before Node began to compare an error's `cause` and
 * `errors` and a regular expression's `lastIndex`, so this lists them as if they were enumerable.
 */
export const objectForComparing = new Proxy(Object, {
  get: (target, name) => (name === "keys" ? keysToCompare : Reflect.get(target, name)),
});

function keysToCompare(object: object): string[] {
  const hidden = object instanceof Error ? ["cause", "errors"] : object instanceof RegExp ? ["lastIndex"] : [];
  return Object.keys(object).concat(
    hidden.filter((key) => Object.getOwnPropertyDescriptor(object, key)?.enumerable === false),
  );
}
