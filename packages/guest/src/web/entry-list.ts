import { type Pair, PAIRS, Pairs } from "./pairs.ts";
import { requireArguments, toText } from "./webidl.ts";

interface Rules<Value> {
  toValue(value: unknown, fileName: unknown): Value;
  changed?(list: EntryList<Value>): void;
}

/** The ordered name-value pairs that URLSearchParams and FormData both are. */
export class EntryList<Value> extends Pairs<Value> {
  readonly #entries: Pair<Value>[] = [];
  readonly #rules: Rules<Value>;

  constructor(rules: Rules<Value>) {
    super();
    this.#rules = rules;
  }

  [PAIRS](): Pair<Value>[] {
    return this.#entries;
  }

  append(name: unknown, value: unknown, fileName?: unknown): void {
    requireArguments("append", arguments.length, 2);
    this.#entries.push([toText(name), this.#rules.toValue(value, fileName)]);
    this.#rules.changed?.(this);
  }

  set(name: unknown, value: unknown, fileName?: unknown): void {
    requireArguments("set", arguments.length, 2);
    const entry: Pair<Value> = [toText(name), this.#rules.toValue(value, fileName)];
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

  #matcher(name: unknown, value?: unknown): (entry: Pair<Value>) => boolean {
    const [wantedName, wantedValue] = [toText(name), value === undefined ? undefined : toText(value)];
    return (entry) => entry[0] === wantedName && (wantedValue === undefined || entry[1] === wantedValue);
  }

  #keep(wanted: (entry: Pair<Value>) => boolean): void {
    let kept = 0;
    for (const entry of this.#entries) if (wanted(entry)) this.#entries[kept++] = entry;
    this.#entries.length = kept;
    this.#rules.changed?.(this);
  }
}
