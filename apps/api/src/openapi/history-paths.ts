import { FINAL_STATUSES } from "@fnq/protocol";
import { json, refusals } from "./components.ts";
import { keyed, pageLimit, parameter } from "./operation-parts.ts";

const tenant = parameter("query", "tenant", "Only this tenant's runs.");
const day = { type: "string", format: "date" };
const refused = { ...keyed, ...refusals("invalid_request", "history_disabled", "unavailable") };

export const listRuns = {
  operationId: "listRuns",
  summary: "List finished runs",
  parameters: [
    tenant,
    parameter("query", "workflow", "Only the runs of the workflow with this id."),
    parameter("query", "status", "Only the runs that ended so.", { type: "string", enum: FINAL_STATUSES }),
    pageLimit,
    parameter("query", "before", "The `next` of the page before this one."),
  ],
  responses: { 200: json("RunListing", "The caller's summaries, newest first."), ...refused },
};

export const feedAndUsagePaths = {
  "/v1/feed": {
    get: {
      operationId: "readFeed",
      summary: "Read every finished run once",
      parameters: [
        parameter(
          "query",
          "after",
          "The `next` of the last page that was handled, or `now`. By default, the feed starts at the oldest run kept.",
        ),
        pageLimit,
        parameter("header", "Prefer", "`wait=SECONDS`: if there is nothing new, hold this long for a run to end."),
      ],
      responses: { 200: json("FeedPage", "The caller's summaries from the cursor on."), ...refused },
    },
  },
  "/v1/usage": {
    get: {
      operationId: "getUsage",
      summary: "Get usage by tenant and UTC day",
      parameters: [
        tenant,
        parameter("query", "from", "The first UTC day.", day),
        parameter("query", "to", "The last UTC day, which is included.", day),
      ],
      responses: { 200: json("Usage", "Exact totals, kept for 35 days."), ...refused },
    },
  },
};
