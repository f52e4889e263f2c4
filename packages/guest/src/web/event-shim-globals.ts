// What the `event-target-shim` package sees in place of two globals. The build adds the import.
import { defineProperty } from "../run/primordials.ts";

/** It would look here for an `Event` to inherit from, and find the getter that is loading it. */
export const window = {};

/** It defines a property on each event, which would fail once the author has added an `Object.prototype.get`. */
export const Object = {
  __proto__: globalThis.Object,
  defineProperty: (owner: object, key: PropertyKey, descriptor: object): object =>
    defineProperty(owner, key, { __proto__: null, ...descriptor } as object),
};
