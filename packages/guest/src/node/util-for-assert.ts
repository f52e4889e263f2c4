// What the `assert` package gets as `util`. Formatting is loaded only when an assertion fails.
import * as formatting from "./inspect.ts" with { lazy: "true" };

export { types } from "./util-types.ts";

export const inspect = Object.assign((value: unknown, options: object): string => formatting.inspect(value, options), {
  custom: Symbol.for("nodejs.util.inspect.custom"),
});
