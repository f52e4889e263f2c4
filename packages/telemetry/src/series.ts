// Series are plain numbers, found once and then kept by whoever counts. A run pays for an addition, and a scrape for the rest.

export type Labels = Record<string, string>;

/** One line of a scrape. `suffix` follows the metric's name. */
export interface Sample {
  labels: Labels;
  value: number;
  suffix?: string;
}

export interface Series {
  samples(labels: Labels): Sample[];
}

/** A counter's series, or a gauge's. It is left out of a scrape while its value is NaN. */
export class Tally implements Series {
  value = 0;

  samples(labels: Labels): Sample[] {
    return Number.isNaN(this.value) ? [] : [{ labels, value: this.value }];
  }
}

/** From a fraction of a millisecond to the longest timeout that is allowed by default. */
const BOUNDS_MS = [
  0.25,
  0.5,
  1,
  2,
  5,
  10,
  25,
  50,
  100,
  250,
  500,
  1000,
  2500,
  5000,
  10_000,
  30_000,
  60_000,
  300_000,
  900_000,
  5_400_000,
  Infinity,
];

/** A histogram's series. It takes milliseconds, as all of fnq does, and shows seconds, as Prometheus expects. */
export class Durations implements Series {
  readonly #counts = new Float64Array(BOUNDS_MS.length);
  #sumMs = 0;

  observe(ms: number): void {
    let index = 0;
    while (ms > (BOUNDS_MS[index] as number)) index++;
    (this.#counts[index] as number)++;
    // A difference between two clocks can come out just below zero.
    if (ms > 0) this.#sumMs += ms;
  }

  samples(labels: Labels): Sample[] {
    let count = 0;
    const buckets = BOUNDS_MS.map((bound, index) => ({
      suffix: "_bucket",
      labels: { ...labels, le: bound === Infinity ? "+Inf" : String(bound / 1000) },
      value: (count += this.#counts[index] as number),
    }));
    return [
      ...buckets,
      { suffix: "_sum", labels, value: this.#sumMs / 1000 },
      { suffix: "_count", labels, value: count },
    ];
  }
}

/** A metric: its series, by their labels. */
export class Family<Kind extends Series> {
  readonly #create: () => Kind;
  readonly #members = new Map<string, { labels: Labels; series: Kind }>();

  constructor(create: () => Kind) {
    this.#create = create;
  }

  /** The series with these labels, which every scrape shows from now on. Too slow to call for each run. */
  series(labels: Labels = {}): Kind {
    const key = JSON.stringify(labels);
    const member = this.#members.get(key) ?? { labels, series: this.#create() };
    this.#members.set(key, member);
    return member.series;
  }

  samples(): Sample[] {
    return [...this.#members.values()].flatMap(({ labels, series }) => series.samples(labels));
  }
}

/** Something for each of a fixed set of keys, such as a series for each value of a label. */
export function tabulate<Key extends string, Value>(
  keys: readonly Key[],
  valueOf: (key: Key) => Value,
): Record<Key, Value> {
  return Object.fromEntries(keys.map((key) => [key, valueOf(key)])) as Record<Key, Value>;
}
