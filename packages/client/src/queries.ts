import type { RunStatus, RunSummary } from "@fnq/protocol/answers";

/** Which finished runs to list. */
export interface RunFilter {
  tenant?: string;
  /** A workflow's id. */
  workflow?: string;
  status?: Exclude<RunStatus, "queued" | "running">;
}

/** Whether a listing with this filter would hold the run. The feed has no filter of its own. */
export function matchesFilter(run: RunSummary, { tenant, workflow, status }: RunFilter): boolean {
  return (
    (tenant === undefined || run.tenant === tenant) &&
    (workflow === undefined || run.workflowId === workflow) &&
    (status === undefined || run.status === status)
  );
}

export interface ListQuery extends RunFilter {
  /** From 1 to 1000. 100 by default. */
  limit?: number;
  /** The `next` of the page before this one. */
  before?: string;
}

export interface FeedQuery {
  /** The `next` of the last page that you handled, or `now`. By default, the feed starts at the oldest run kept. */
  after?: string;
  /** The most runs in a page, from 1 to 1000. 100 by default. */
  limit?: number;
}

export interface UsageQuery {
  tenant?: string;
  /** UTC days, as `2027-01-31`. Both are included. */
  from?: string;
  to?: string;
}

export interface BatchPageQuery {
  /** The index of the first item. */
  offset?: number;
  /** From 1 to 1000. 100 by default. */
  limit?: number;
}
