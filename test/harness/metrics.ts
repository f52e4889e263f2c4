type Labels = Record<string, string>;

/** One scrape of a process's `/metrics`. */
export class Scrape {
  readonly text: string;
  readonly samples: { name: string; labels: Labels; value: number }[];

  static async of(url: string, headers?: Record<string, string>): Promise<Scrape> {
    const response = await fetch(`${url}/metrics`, { headers });
    if (!response.ok) throw new Error(`/metrics answered ${response.status}`);
    return new Scrape(await response.text());
  }

  constructor(text: string) {
    this.text = text;
    this.samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name = "", labels = "", value]) => ({
      name,
      labels: Object.fromEntries([...labels.matchAll(/(\w+)="(.*?)"/g)].map(([, key, given]) => [key, given])),
      value: Number(value),
    }));
  }

  /** The sum of the series that have these labels, or undefined when there is none. */
  sum(name: string, labels: Labels = {}): number | undefined {
    const found = this.samples.filter(
      (sample) => sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value),
    );
    return found.length === 0 ? undefined : found.reduce((total, { value }) => total + value, 0);
  }
}
