// Many packages load `fs` or `http` at their top, for a feature that most callers never use. They take functions out of
// it, promisify them and extend its classes, all of which must work. So such a module is an object of which every
// member exists, at any depth, and throws only when it is called.

/** Names that are looked up to find out what kind of thing an object is. */
const PROBES = new Set(["then", "toJSON", "__esModule", "default"]);

/** `known` holds the members that do work. */
export function standIn(refuse: () => Error, known: object = {}): object {
  const throws = (): never => {
    throw refuse();
  };
  const members = new Map<string, object>();
  const proxy: object = new Proxy(
    Object.assign(function () {}, known),
    {
      get(target, name) {
        if (typeof name === "symbol" || name in target || PROBES.has(name)) return Reflect.get(target, name);
        if (!members.has(name)) members.set(name, standIn(refuse));
        return members.get(name);
      },
      // For `import`, a bundle copies a module's own members to an object that has the module's prototype.
      getPrototypeOf: () => new Proxy({}, { get: (_, name) => Reflect.get(proxy, name) }),
      apply: throws,
      construct: throws,
    },
  );
  return proxy;
}
