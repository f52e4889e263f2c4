import { type GuestFailure, type GuestLimits, resultTooLargeMessage } from "@fnq/engine";
import { describeThrown } from "./format.ts";
import { isObject, type Place, pathTo, toJson } from "./json.ts";

/** The JSON text of a result or a yielded value, or why it has none. `root` names it in messages. */
export function serialize(
  value: unknown,
  root: string,
  limits: GuestLimits,
): { json: string | undefined; failure?: GuestFailure } {
  let failure: GuestFailure | undefined;
  const stop = (code: GuestFailure["code"], message: string): never => {
    failure = { code, message };
    throw failure;
  };
  const refuse = (key: string, parent: Place | undefined, why: string): never =>
    stop("result_not_serializable", `${pathTo(key, parent, root)} ${why}, so it cannot be JSON.`);
  const checkSize = (size: number): void => {
    if (size > limits.resultBytes) stop("result_too_large", resultTooLargeMessage(limits.resultBytes));
  };

  // A lower bound of the size so far, so that a huge result fails before it has been built.
  let atLeast = 0;
  try {
    const json = toJson(value, {
      visit(entry, key, parent) {
        const isData = typeof entry !== "function" && typeof entry !== "symbol";
        if (!isData && !parent) refuse(key, parent, `is a ${typeof entry}`);
        if (isData && entry !== undefined) checkSize((atLeast += typeof entry === "string" ? entry.length + 2 : 1));
        if (parent && parent.depth >= limits.jsonDepth && isObject(entry)) {
          stop("result_not_serializable", `${root} nests more than ${limits.jsonDepth} levels deep (MAX_JSON_DEPTH).`);
        }
        return entry;
      },
      cycle: (key, parent) => refuse(key, parent, "is a circular reference"),
      objectKey: (_, key, parent) => refuse(key, parent, "is a Map with an object as a key"),
    });
    checkSize(json?.length ?? 0);
    return { json, failure: undefined };
  } catch (thrown) {
    if (failure) return { json: undefined, failure };
    const cause = describeThrown(thrown);
    const message = `Turning the ${root} into JSON failed: ${cause.message}`;
    return { json: undefined, failure: { ...cause, code: "result_not_serializable", message } };
  }
}
