// Turns a result or a yielded value into JSON text, or fails with the path of the part that would be lost.
// It is one pass of `JSON.stringify` with a replacer, in which plain data meets only the checks of size and nesting.
import { type GuestFailure, type GuestLimits, resultTooLargeMessage } from "@fnq/engine";
import { type HiddenContent, hiddenContent, ITERATOR, PROMISE } from "./hidden-content.ts";
import { type Fields, hasData, isObject, isPlain, jsonForm, tagOf } from "./json.ts";
import { create, isArray, Map, String, stringify } from "./primordials.ts";
import { describeThrown } from "./thrown.ts";

/** An object or array that is being written. Its parents lead back to the root. */
interface Container {
  readonly parent: Container | undefined;
  readonly key: string;
  readonly depth: number;
  readonly original: object;
  /** What `stringify` was given in its place, such as an array for a Set. */
  readonly written: unknown;
}

/** As code would spell it: `result.rows[0]["unit price"]`. */
function pathTo(key: string, parent: Container | undefined, root: string): string {
  if (!parent) return root;
  const isName = /^[\p{L}_$][\p{L}\d_$]*$/u.test(key);
  const step = isArray(parent.written) ? `[${key}]` : isName ? `.${key}` : `[${stringify(key)}]`;
  return pathTo(parent.key, parent.parent, root) + step;
}

/** The JSON text of a result or a yielded value, or why it has none. `root` names it in messages. */
export function serialize(
  value: unknown,
  root: string,
  limits: Omit<GuestLimits, "stdoutChars">,
): { json: string | undefined; failure?: GuestFailure } {
  let failure: GuestFailure | undefined;
  /** The container of the entry that is being written. */
  let parent: Container | undefined;
  /** A lower bound of the size so far, so that a huge result fails before it has been built. */
  let atLeast = 0;

  function stop(code: GuestFailure["code"], message: string): never {
    failure = { code, message };
    throw failure;
  }

  function refuse(key: string, why: string, advice?: string): never {
    const message = `${pathTo(key, parent, root)} ${why}, so it cannot be JSON.`;
    stop("result_not_serializable", advice ? `${message} ${advice}` : message);
  }

  function refuseHidden(key: string, { kind, advice }: HiddenContent): never {
    refuse(key, `is ${/^[AEIO]/.test(kind) ? "an" : "a"} ${kind}`, advice);
  }

  function checkSize(size: number): void {
    if (size > limits.resultBytes) stop("result_too_large", resultTooLargeMessage(limits.resultBytes));
  }

  function mapAsFields(key: string, map: Map<unknown, unknown>): Fields {
    const fields = create(null) as Fields;
    const advice = "Return its entries as pairs, with Array.from(…).";
    for (const [mapKey, entry] of map) {
      if (isObject(mapKey)) refuse(key, "is a Map with an object as a key", advice);
      const name = String(mapKey);
      if (name in fields) refuse(key, `is a Map with two keys that both become ${stringify(name)}`, advice);
      fields[name] = entry;
    }
    return fields;
  }

  function instanceForm(key: string, instance: object): unknown {
    if (instance instanceof Map) return mapAsFields(key, instance);
    const tag = tagOf(instance);
    const form = jsonForm(instance, tag);
    if (form !== undefined) return form;
    const hidden = hiddenContent(instance, tag);
    return hidden ? refuseHidden(key, hidden) : instance;
  }

  /** JSON leaves out functions and symbols. That must not leave out the whole result, or all of an object. */
  function checkLeftOut(key: string, entry: unknown): void {
    if (!parent) refuse(key, `is a ${typeof entry}`);
    if ((key !== "then" && key !== "next") || hasData(parent.original)) return;
    const holder = parent;
    parent = holder.parent;
    refuseHidden(holder.key, key === "then" ? PROMISE : ITERATOR);
  }

  function replace(this: unknown, key: string, entry: unknown): unknown {
    while (parent && parent.written !== this) parent = parent.parent;
    if (typeof entry === "function" || typeof entry === "symbol") return checkLeftOut(key, entry);
    if (entry !== undefined) checkSize((atLeast += typeof entry === "string" ? entry.length + 2 : 1));
    if (!isObject(entry)) return typeof entry === "bigint" ? String(entry) : entry;

    const depth = parent?.depth ?? 0;
    if (depth >= limits.jsonDepth)
      stop("result_not_serializable", `${root} nests more than ${limits.jsonDepth} levels deep (MAX_JSON_DEPTH).`);
    for (let above = parent; above; above = above.parent)
      if (above.original === entry) refuse(key, "is a circular reference");
    const written = isPlain(entry) ? entry : instanceForm(key, entry);
    parent = { parent, key, depth: depth + 1, original: entry, written };
    return written;
  }

  try {
    const json = stringify(value, replace) as string | undefined;
    checkSize(json?.length ?? 0);
    return { json, failure: undefined };
  } catch (thrown) {
    if (failure) return { json: undefined, failure };
    const described = describeThrown(thrown);
    const message = `Turning the ${root} into JSON failed: ${described.message}`;
    return { json: undefined, failure: { ...described, code: "result_not_serializable", message } };
  }
}
