import { mentionedBlockKeys } from "@fnq/compiler";
import { firstKeys, type JsonPart, KeySearch } from "@fnq/json";
import { blockKey, Refusal } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import { excerpt, invalid } from "./read-body.ts";

/** Names that are kept in any case, in one object and over all of a batch's. An error lists the first twenty. */
const KEPT = { inOne: 1000, inAll: 100_000, atLeast: 21 };
/** Times MAX_REQUEST_ENTRIES. */
const DECODED_FACTOR = 30;

/** Finds these keys in a request's inputs, and throws a {@link Refusal} before that has taken long. */
export function keySearch(keys: Iterable<string>, { MAX_REQUEST_ENTRIES }: Settings): KeySearch {
  const most = DECODED_FACTOR * MAX_REQUEST_ENTRIES;
  let decoded = 0;
  return new KeySearch(keys, () => {
    if (++decoded <= most) return;
    throw new Refusal(
      "too_large",
      `The inputs have more than ${most} top-level keys that the code refers to, or that are not plain ASCII ` +
        `(${DECODED_FACTOR} times MAX_REQUEST_ENTRIES). Put such data under one key.`,
    );
  });
}

/**
 * Lists the keys of a request's `params` and `blocks`, which the compiler needs in order to resolve references.
 *
 * A body can hold millions of keys, and a list of them would take many times its size. So past the first few, a name
 * is listed only if the code could refer to it. The function still gets every one of them in its inputs.
 */
export class InputNames {
  readonly #code: string;
  readonly #keptInEach: number;
  readonly #settings: Settings;
  #mentioned: { keys: Set<string>; search: KeySearch } | undefined;

  constructor(code: string, items: number, settings: Settings) {
    this.#code = code;
    this.#keptInEach = Math.max(Math.min(KEPT.inOne, Math.floor(KEPT.inAll / items)), KEPT.atLeast);
    this.#settings = settings;
  }

  of(object: JsonPart | undefined): string[] {
    if (!object?.isObject) return [];
    const first = firstKeys(object.bytes, this.#keptInEach);
    if (first.length < this.#keptInEach) return [...new Set(first)];
    const { keys, search } = this.#mentions();
    const others = keys.size > 0 ? search.in(object.bytes).map(({ key }) => key) : [];
    return [...new Set([...first, ...others.filter((name) => keys.has(blockKey(name)))])];
  }

  /** Throws a {@link Refusal} for two names that a reference could not tell apart. */
  ofBlocks(object: JsonPart | undefined, field: string): string[] {
    const names = this.of(object);
    const byKey = new Map<string, string>();
    for (const name of names) {
      const key = blockKey(name);
      const twin = byKey.get(key);
      byKey.set(key, name);
      if (twin === undefined) continue;
      throw invalid(
        `${field}: ${excerpt(twin)} and ${excerpt(name)} are one name, as names ignore case, spaces and dots.`,
      );
    }
    return names;
  }

  #mentions(): { keys: Set<string>; search: KeySearch } {
    if (this.#mentioned) return this.#mentioned;
    const keys = new Set(mentionedBlockKeys(this.#code));
    return (this.#mentioned = { keys, search: keySearch(keys, this.#settings) });
  }
}
