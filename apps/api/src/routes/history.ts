import { setTimeout as sleep } from "node:timers/promises";
import { FINAL_STATUSES, type FinalStatus, Refusal } from "@fnq/protocol";
import type { FastifyInstance } from "fastify";
import { Download } from "../download.ts";
import { JSON_TYPE, sendJson } from "../http-server.ts";
import { identifierOf, pageLimitOf, preferredWaitMs, queryOf } from "../request-parts.ts";
import type { Services } from "../services.ts";

const DAY_MS = 86_400_000;
const FEED_POLL_MS = 150;

function statusOf(text: string | undefined): FinalStatus | undefined {
  const status = FINAL_STATUSES.find((known) => known === text);
  if (status === text) return status;
  throw new Refusal("invalid_request", `status must be one of ${FINAL_STATUSES.join(", ")}.`);
}

/** As days since the epoch. */
function dayOf(field: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const time = Date.parse(text);
  if (!Number.isNaN(time) && new Date(time).toISOString().slice(0, 10) === text) return time / DAY_MS;
  throw new Refusal("invalid_request", `${field} must be a day in UTC, such as 2027-01-31.`);
}

export function serveHistory(app: FastifyInstance, services: Services): void {
  const { settings, producer, open } = services;
  const options = {
    exposeHeadRoute: false,
    preHandler: async (): Promise<void> => {
      if (!settings.HISTORY_ENABLED) throw new Refusal("history_disabled", "No history is kept (HISTORY_ENABLED).");
    },
  };

  app.get("/v1/runs", options, async (request, reply) => {
    const query = queryOf(request, "tenant", "workflow", "status", "limit", "before");
    const filter = {
      tenant: identifierOf("tenant", query.tenant),
      workflow: identifierOf("workflow", query.workflow),
      status: statusOf(query.status),
    };
    const { runs, next } = await producer.list(request.caller, filter, { ...query, limit: pageLimitOf(query.limit) });
    return sendJson(reply, 200, `{"runs":[${runs.join()}]${next ? `,"next":"${next}"` : ""}}`);
  });

  app.get("/v1/feed", options, async (request, reply) => {
    const query = queryOf(request, "after", "limit");
    const limit = pageLimitOf(query.limit);
    let page = await producer.feed(request.caller, { after: query.after, limit });
    const waitMs = preferredWaitMs(request);
    const signal = waitMs ? open.signal(reply, waitMs) : AbortSignal.abort();
    while (page.runs.length === 0 && !page.gap && (await sleep(FEED_POLL_MS, true, { signal }).catch(() => false)))
      page = await producer.feed(request.caller, { after: page.next, limit });
    return sendJson(reply, 200, `{"runs":[${page.runs.join()}],"next":"${page.next}","gap":${page.gap}}`);
  });

  app.get("/v1/usage", options, async (request, reply) => {
    const query = queryOf(request, "tenant", "from", "to");
    const [from, to] = [dayOf("from", query.from), dayOf("to", query.to)];
    if ((from ?? -Infinity) > (to ?? Infinity)) throw new Refusal("invalid_request", "from must not be after to.");
    const pages = producer.usage(request.caller, { tenant: identifierOf("tenant", query.tenant), from, to });
    // The first is read before the status is sent, so that it can still be a refusal.
    let page = await pages.next();
    const download = new Download(reply, services);
    return download.send(200, { "content-type": JSON_TYPE }, async () => {
      await download.write('{"usage":[');
      for (let separator = ""; !page.done; page = await pages.next()) {
        if (page.value.length === 0) continue;
        await download.write(separator + JSON.stringify(page.value).slice(1, -1));
        separator = ",";
      }
      await download.write("]}");
    });
  });
}
