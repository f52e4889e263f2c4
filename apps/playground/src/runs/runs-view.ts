import { type FeedPage, type Fnq, matchesFilter, type RunFilter } from "@fnq/client";
import { FINAL_STATUSES } from "@fnq/protocol";
import { type Connection, explain } from "../connection.ts";
import { find, make, setText } from "../dom.ts";
import { OpenedRun } from "./opened-run.ts";
import { RunTable } from "./run-table.ts";
import { UsageChart } from "./usage-chart.ts";

const PAGE_SIZE = 100;
const FEED_PAGE_SIZE = 1000;
/** When following has added this many rows, the table starts again from its first page. */
const MOST_LIVE_ROWS = 500;
/** The table changes no more often than this, however busy the server is. */
const LIVE_INTERVAL_MS = 500;
const USAGE_INTERVAL_MS = 3000;
const PAUSE_IN_TYPING_MS = 300;

/** The view of finished runs: a filter, a table that follows the feed, one run in full, and usage. */
export class RunsView {
  readonly #connection: Connection;
  readonly #fields = {
    tenant: find<HTMLInputElement>("#filter-tenant"),
    workflow: find<HTMLInputElement>("#filter-workflow"),
    status: find<HTMLSelectElement>("#filter-status"),
  };
  readonly #live = find<HTMLInputElement>("#live");
  readonly #older = find("#older");
  readonly #table: RunTable;
  readonly #chart = new UsageChart();
  /** Present while the view is open. Aborting it ends all requests for the present filter. */
  #loading: AbortController | undefined;
  #following = new AbortController();
  #typing: ReturnType<typeof setTimeout> | undefined;
  #usageTimer: ReturnType<typeof setTimeout> | undefined;
  #hasFailed = false;

  constructor(connection: Connection) {
    this.#connection = connection;
    const opened = new OpenedRun(connection);
    this.#table = new RunTable((run) => void opened.open(run));
    this.#fields.status.append(...FINAL_STATUSES.map((status) => make("option", status)));
    for (const field of [...Object.values(this.#fields), connection.keyField]) {
      field.addEventListener("input", () => {
        clearTimeout(this.#typing);
        this.#typing = setTimeout(() => this.#loading && this.#load(), PAUSE_IN_TYPING_MS);
      });
    }
    // Another key may be another caller's.
    connection.keyField.addEventListener("input", () => opened.close());
    connection.addEventListener("restored", () => this.#loading && this.#hasFailed && this.#load());
    this.#live.oninput = () => (this.#live.checked ? this.#load() : this.#following.abort());
  }

  open(query: URLSearchParams): void {
    for (const [name, field] of Object.entries(this.#fields)) field.value = query.get(name) ?? "";
    this.#load();
  }

  close(): void {
    this.#loading?.abort();
    this.#loading = undefined;
  }

  #load(): void {
    this.close();
    const { signal } = (this.#loading = new AbortController());
    const given = Object.entries(this.#fields).flatMap(([name, { value }]) => (value ? [[name, value]] : []));
    const filter: RunFilter = Object.fromEntries(given);
    const address = given.length > 0 ? `#runs?${new URLSearchParams(given)}` : "#runs";
    if (location.hash !== address) history.replaceState(history.state, "", address);
    find<HTMLAnchorElement>("#to-runs").href = address;

    clearTimeout(this.#usageTimer);
    this.#usageTimer = undefined;
    this.#hasFailed = false;
    this.#table.clear();
    this.#chart.clear(filter.tenant);
    this.#older.hidden = true;
    this.#note("Loading…");
    this.#following = new AbortController();
    const following = AbortSignal.any([signal, this.#following.signal]);
    this.#request(signal, (fnq) => this.#chart.load(fnq, filter.tenant, signal));
    if (this.#live.checked) this.#request(following, (fnq) => this.#follow(fnq, filter, signal, following));
    else this.#request(signal, (fnq) => this.#showPage(fnq, filter, signal));
  }

  /** A lost connection is waited out, under the page's banner. Any other failure is shown in the table's place. */
  #request(signal: AbortSignal, work: (fnq: Fnq) => Promise<void>): void {
    (async () => work(this.#connection.client(Infinity)))().catch((error: unknown) => {
      if (signal.aborted) return;
      this.#hasFailed = true;
      this.#note(explain(error));
    });
  }

  /** Adds the page at `before`, or replaces the table with the first page. */
  async #showPage(fnq: Fnq, filter: RunFilter, signal: AbortSignal, before?: string): Promise<void> {
    let page = await fnq.list({ ...filter, limit: PAGE_SIZE, before, signal });
    while (page.runs.length === 0 && page.next !== undefined) {
      page = await fnq.list({ ...filter, limit: PAGE_SIZE, before: page.next, signal });
    }
    signal.throwIfAborted();
    const { runs, next } = page;
    if (before === undefined) this.#table.clear();
    this.#table.addOlder(runs);
    this.#older.hidden = next === undefined;
    this.#older.onclick = () => {
      // New rows would move the ones that are being read.
      this.#live.checked = false;
      this.#following.abort();
      this.#request(signal, () => this.#showPage(fnq, filter, signal, next));
    };
    const none = Object.keys(filter).length > 0 ? "No finished run matches the filter." : "No run has finished yet.";
    this.#note(this.#table.size === 0 ? none : "");
  }

  /**
   * The feed's position is taken before the listing is read, so no run falls between the two. When the feed
   * has a gap, or is further ahead than one page, reading it all would be slower than starting again like that.
   */
  async #follow(fnq: Fnq, filter: RunFilter, signal: AbortSignal, following: AbortSignal): Promise<void> {
    for (;;) {
      const feed = fnq.feed({ after: "now", limit: FEED_PAGE_SIZE, signal: following });
      await feed.next();
      await this.#showPage(fnq, filter, signal);
      let added = 0;
      for await (const page of feed) {
        following.throwIfAborted();
        added += this.#showNews(page, filter, signal);
        await new Promise((resolve) => setTimeout(resolve, LIVE_INTERVAL_MS));
        if (page.gap || page.runs.length === FEED_PAGE_SIZE || added > MOST_LIVE_ROWS) break;
      }
    }
  }

  /** Returns how many of the runs match the filter. */
  #showNews({ runs }: FeedPage, filter: RunFilter, signal: AbortSignal): number {
    const { tenant } = filter;
    if (runs.some((run) => matchesFilter(run, { tenant }))) {
      this.#usageTimer ??= setTimeout(() => {
        this.#usageTimer = undefined;
        if (!signal.aborted) this.#request(signal, (fnq) => this.#chart.load(fnq, tenant, signal));
      }, USAGE_INTERVAL_MS);
    }
    const matching = runs.filter((run) => matchesFilter(run, filter)).reverse();
    this.#table.addNewer(matching);
    if (matching.length > 0) this.#note("");
    return matching.length;
  }

  #note(text: string): void {
    setText(find("#listing-note"), text);
  }
}
