// A reused context forbids it.
const { getOwnPropertyNames } = Object;

export type Namespace = Record<string, unknown>;

/** The namespace that a bundler makes of `module.exports`. */
export function commonJsNamespace(exported: unknown): Namespace {
  const members = Object(exported) as Namespace;
  const namespace = Object.create(Object.getPrototypeOf(members) as object | null) as Namespace;
  for (const name of getOwnPropertyNames(members)) {
    const enumerable = Object.prototype.propertyIsEnumerable.call(members, name);
    Object.defineProperty(namespace, name, { get: () => members[name], enumerable, configurable: true });
  }
  // A module that was compiled from `export default` marks itself, and has that value as `exports.default`.
  if (members.__esModule && "default" in members) return namespace;
  return Object.defineProperty(namespace, "default", { value: exported, enumerable: true });
}
