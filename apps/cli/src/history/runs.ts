import { type Fnq, matchesFilter, type RunSummary } from "@fnq/client";
import { ServerLink } from "../server-link.ts";
import { EXIT } from "../usage.ts";
import type { RunsOptions } from "./options.ts";
import { SummaryTable } from "./summary-table.ts";

const LARGEST_PAGE = 1000;

type Print = (runs: RunSummary[]) => void;

/** The latest runs that match, in pages, newest first. */
async function* latest(fnq: Fnq, { tenant, workflow, status, limit }: RunsOptions): AsyncGenerator<RunSummary[]> {
  let before: string | undefined;
  let wanted = limit;
  do {
    const { runs, next } = await fnq.list({ tenant, workflow, status, before, limit: Math.min(wanted, LARGEST_PAGE) });
    yield runs;
    wanted -= runs.length;
    before = next;
  } while (wanted > 0 && before !== undefined);
}

async function list(fnq: Fnq, options: RunsOptions, print: Print): Promise<void> {
  let listed = 0;
  for await (const runs of latest(fnq, options)) {
    print(runs);
    listed += runs.length;
  }
  if (listed === 0) console.error("No finished runs were found.");
}

/** The feed's position is taken before the listing is read. So a run may be in both, but none falls between them. */
async function follow(link: ServerLink, options: RunsOptions, print: Print): Promise<void> {
  const { value: start } = await link.client.feed({ after: "now" }).next();
  const earlier = (await Array.fromAsync(latest(link.client, options))).flat().reverse();
  print(earlier);
  const printed = new Set(earlier.map(({ id }) => id));
  for await (const { runs, gap } of link.withRetries(Infinity).feed({ after: start?.next, limit: LARGEST_PAGE })) {
    if (gap) console.error("fnq: Some runs are missing here, as the server dropped them before they were read.");
    print(runs.filter((run) => matchesFilter(run, options) && !printed.has(run.id)));
  }
}

/** `fnq runs`. Resolves to the exit status. */
export async function runs(options: RunsOptions): Promise<number> {
  const link = new ServerLink(options.url, options.apiKey);
  const table = new SummaryTable();
  const print: Print = (summaries) => {
    if (options.json) for (const summary of summaries) console.log(JSON.stringify(summary));
    else table.print(summaries);
  };
  // The reader of a pipe has left, as `head` does.
  process.stdout.on("error", () => process.exit(EXIT.ok));
  try {
    await (options.follow ? follow(link, options, print) : list(link.client, options, print));
    return EXIT.ok;
  } catch (error) {
    throw link.explained(error);
  }
}
