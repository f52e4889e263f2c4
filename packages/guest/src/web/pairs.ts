export type Pair<Value> = [name: string, value: Value];

/** The key of the method by which a {@link Pairs} object gives what it holds now. */
export const PAIRS = Symbol("pairs");

/** It goes by position, so it follows changes that are made to its owner on the way. */
export class PairIterator<Value, Item> extends Iterator<Item> {
  readonly #owner: Pairs<Value>;
  readonly #pick: (pair: Pair<Value>) => Item;
  #index = 0;

  static {
    Object.defineProperty(this.prototype, "next", { enumerable: true });
  }

  constructor(owner: Pairs<Value>, pick: (pair: Pair<Value>) => Item) {
    super();
    this.#owner = owner;
    this.#pick = pick;
  }

  next(): IteratorResult<Item, undefined> {
    const pair = this.#owner[PAIRS]()[this.#index];
    if (!pair) return { value: undefined, done: true };
    this.#index++;
    return { value: this.#pick(pair), done: false };
  }
}

/** The ways to iterate over Headers, URLSearchParams and FormData. */
export abstract class Pairs<Value> {
  abstract [PAIRS](): Pair<Value>[];

  forEach(visit: (value: Value, name: string, owner: this) => void, receiver?: unknown): void {
    if (typeof visit !== "function") throw new TypeError("The callback must be a function.");
    for (const [name, value] of this.entries()) visit.call(receiver, value, name, this);
  }

  entries(): IteratorObject<Pair<Value>> {
    return new PairIterator(this, ([name, value]): Pair<Value> => [name, value]);
  }

  keys(): IteratorObject<string> {
    return new PairIterator(this, ([name]) => name);
  }

  values(): IteratorObject<Value> {
    return new PairIterator(this, ([, value]) => value);
  }

  [Symbol.iterator](): IteratorObject<Pair<Value>> {
    return this.entries();
  }
}

/** The pairs as an object, for a person to read. A name that repeats has a list of values. */
export function showPairs(pairs: Pairs<unknown>): object {
  const groups = Map.groupBy(pairs[PAIRS](), ([name]) => name);
  return Object.fromEntries(
    Array.from(groups, ([name, group]) => [name, group.length > 1 ? group.map(([, value]) => value) : group[0]?.[1]]),
  );
}
