import type { Fnq, Usage } from "@fnq/client";
import { find, make, withClass } from "../dom.ts";
import { counted, duration } from "../wording.ts";

/** As many as the server keeps. */
const DAYS = 35;
const DAY_MS = 86_400_000;
const DAYS_PER_LABEL = 7;
const DAY_LABEL = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

type Totals = Omit<Usage, "tenant" | "day">;
type Measure = Exclude<keyof Totals, "failed">;

function totalOf(rows: Usage[]): Totals {
  const sum = (field: keyof Totals): number => rows.reduce((total, row) => total + row[field], 0);
  return { runs: sum("runs"), failed: sum("failed"), runMs: sum("runMs"), cpuMs: sum("cpuMs") };
}

const describe = ({ runs, failed, runMs, cpuMs }: Totals): string =>
  `${counted(runs, "run")}, ${failed.toLocaleString("en")} failed, ${duration(runMs)} running, ${duration(cpuMs)} of CPU`;

/** A piece of a day's bar, or none for nothing. */
function bar(className: string, share: number): HTMLElement[] {
  if (!(share > 0)) return [];
  const piece = withClass(className, make("div"));
  piece.style.height = `${share * 100}%`;
  return [piece];
}

/** A bar for each UTC day, for one tenant or for all together. */
export class UsageChart {
  readonly #measure = find<HTMLSelectElement>("#usage-measure");
  #rows: Usage[] = [];

  constructor() {
    this.#measure.oninput = () => this.#draw();
  }

  clear(tenant: string | undefined): void {
    find("#usage-title").textContent = `Usage of ${tenant ?? "all tenants"}, by UTC day`;
    this.#rows = [];
    this.#draw();
    find("#usage-total").textContent = "";
  }

  /** The first call after `clear` reads every day. Later ones read only the last two, as the others do not change. */
  async load(fnq: Fnq, tenant: string | undefined, signal: AbortSignal): Promise<void> {
    const from = this.#days().at(this.#rows.length > 0 ? -2 : 0) ?? "";
    const rows = await fnq.usage({ tenant, from, signal });
    signal.throwIfAborted();
    this.#rows = [...this.#rows.filter(({ day }) => day < from), ...rows];
    this.#draw();
  }

  #days(): string[] {
    const dayOf = (index: number): Date => new Date(Date.now() - (DAYS - 1 - index) * DAY_MS);
    return Array.from({ length: DAYS }, (_, index) => dayOf(index).toISOString().slice(0, 10));
  }

  #draw(): void {
    const measure = this.#measure.value as Measure;
    const byDay = Map.groupBy(this.#rows, ({ day }) => day);
    const days = this.#days().map((day) => ({ day, totals: totalOf(byDay.get(day) ?? []) }));
    const highest = Math.max(...days.map(({ totals }) => totals[measure]));

    const columns = days.map(({ day, totals }, index) => {
      const failed = measure === "runs" ? totals.failed : 0;
      const label = DAY_LABEL.format(new Date(day));
      const column = make("li", ...bar("failures", failed / highest), ...bar("", (totals[measure] - failed) / highest));
      column.title = column.ariaLabel = `${label}: ${describe(totals)}`;
      if ((DAYS - 1 - index) % DAYS_PER_LABEL === 0) column.append(make("time", label));
      return column;
    });
    find("#chart-days").replaceChildren(...columns);
    const top = measure === "runs" ? highest.toLocaleString("en") : duration(highest);
    find("#chart-scale").replaceChildren(make("span", highest > 0 ? top : ""), make("span", "0"));
    find("#usage-total").textContent = describe(totalOf(this.#rows));
  }
}
