type Entry<Value> = [name: string, value: Value];

/** The entries of a list. For subclasses and their neighbours; the author cannot reach it. */
export let entriesOf: <Value>(list: EntryList<Value>) => Entry<Value>[];

interface Rules<Value> {
  toValue(value: unknown, ...rest: unknown[]): Value;
  changed?(list: EntryList<Value>): void;
}

export const toText = (value: unknown): string => `${value as string}`.toWellFormed();

/** The ordered name-value pairs that URLSearchParams and FormData both are. */
export class EntryList<Value> {
  readonly #entries: Entry<Value>[] = [];
  readonly #rules: Rules<Value>;

  static {
    entriesOf = (list) => list.#entries;
  }

  constructor(rules: Rules<Value>) {
    this.#rules = rules;
  }

  append(name: unknown, value: unknown, ...rest: unknown[]): void {
    this.#entries.push([toText(name), this.#rules.toValue(value, ...rest)]);
    this.#rules.changed?.(this);
  }

  set(name: unknown, value: unknown, ...rest: unknown[]): void {
    const entry: Entry<Value> = [toText(name), this.#rules.toValue(value, ...rest)];
    const first = this.#entries.findIndex(([key]) => key === entry[0]);
    this.#entries[first === -1 ? this.#entries.length : first] = entry;
    this.#keep((other) => other === entry || other[0] !== entry[0]);
  }

  delete(name: unknown, value?: unknown): void {
    const matches = this.#matcher(name, value);
    this.#keep((entry) => !matches(entry));
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#entries.some(this.#matcher(name, value));
  }

  get(name: unknown): Value | null {
    return this.#entries.find(this.#matcher(name))?.[1] ?? null;
  }

  getAll(name: unknown): Value[] {
    return this.#entries.filter(this.#matcher(name)).map(([, value]) => value);
  }

  forEach(visit: (value: Value, name: string, list: this) => void, receiver?: unknown): void {
    for (const [name, value] of this.#entries) visit.call(receiver, value, name, this);
  }

  *entries(): Generator<Entry<Value>> {
    for (const [name, value] of this.#entries) yield [name, value];
  }

  *keys(): Generator<string> {
    for (const [name] of this.#entries) yield name;
  }

  *values(): Generator<Value> {
    for (const [, value] of this.#entries) yield value;
  }

  [Symbol.iterator](): Generator<Entry<Value>> {
    return this.entries();
  }

  #matcher(name: unknown, value?: unknown): (entry: Entry<Value>) => boolean {
    const [wantedName, wantedValue] = [toText(name), value === undefined ? undefined : toText(value)];
    return (entry) => entry[0] === wantedName && (wantedValue === undefined || entry[1] === wantedValue);
  }

  #keep(wanted: (entry: Entry<Value>) => boolean): void {
    let kept = 0;
    for (const entry of this.#entries) if (wanted(entry)) this.#entries[kept++] = entry;
    this.#entries.length = kept;
    this.#rules.changed?.(this);
  }
}

/** The pairs in what URLSearchParams and Headers are constructed from: an iterable of pairs, or a record. */
export function pairsIn(init: object): [unknown, unknown][] {
  if (!(Symbol.iterator in init)) return Object.entries(init);
  return Array.from(init as Iterable<Iterable<unknown>>, (pair) => {
    const items = typeof pair === "string" ? [] : [...pair];
    if (items.length !== 2) throw new TypeError("Each entry must be a [name, value] pair.");
    return items as [unknown, unknown];
  });
}
