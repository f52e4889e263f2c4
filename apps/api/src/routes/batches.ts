import type { RunView } from "@fnq/queue";
import { readBatchRequest } from "@fnq/requests";
import type { FastifyInstance, FastifyReply } from "fastify";
import { Download } from "../download.ts";
import { JSON_TYPE } from "../http-server.ts";
import { type ById, CANCEL_WAIT_MS, integerOf, originOf, pageLimitOf, queryOf, waitMs } from "../request-parts.ts";
import type { Services } from "../services.ts";
import { withBody } from "../uploads.ts";

export function serveBatches(app: FastifyInstance, services: Services): void {
  const { settings, producer, open } = services;

  /** `start` is the answer up to its runs. */
  function sendRuns(
    reply: FastifyReply,
    status: number,
    start: string,
    runs: AsyncIterable<RunView[]> | Iterable<RunView[]>,
  ): Promise<FastifyReply> {
    const download = new Download(reply, services);
    return download.send(status, { "content-type": JSON_TYPE }, async () => {
      await download.write(`${start}"runs":[`);
      await download.writeRuns(runs);
      await download.write("]}");
    });
  }

  app.post("/v1/batches", async (request, reply) => {
    const [limitMs, origin] = [waitMs(request, Infinity), originOf(request)];
    if (limitMs === 0) {
      const { id, runs } = await withBody(request, (body) =>
        producer.enqueueBatch(readBatchRequest(body, settings), origin),
      );
      return sendRuns(reply, 202, `{"id":"${id}",`, runs);
    }
    const wait = await withBody(request, (body) => producer.submitBatch(readBatchRequest(body, settings), origin));
    open.hold(reply, wait, limitMs);
    // With a limit, the status says whether the batch finished within it, so the answer cannot start sooner.
    const early = limitMs === Infinity ? [wait.large.then(() => true)] : [];
    const startsEarly = await Promise.race([wait.over, ...early]);
    return sendRuns(reply, startsEarly || wait.finished ? 200 : 202, `{"id":"${wait.id}",`, wait.runs());
  });

  app.get<ById>("/v1/batches/:id", (request, reply) => {
    const limitMs = waitMs(request, 0);
    return producer.batch(request.caller, request.params.id, limitMs > 0 ? open.signal(reply, limitMs) : undefined);
  });

  app.get<ById>("/v1/batches/:id/runs", { exposeHeadRoute: false }, async (request, reply) => {
    const query = queryOf(request, "offset", "limit");
    const offset = integerOf("offset", query.offset ?? "0", 0, Number.MAX_SAFE_INTEGER);
    const runs = await producer.batchRuns(request.caller, request.params.id, offset, pageLimitOf(query.limit));
    return sendRuns(reply, 200, "{", runs);
  });

  app.post<ById>("/v1/batches/:id/cancel", async ({ caller, params }, reply) => {
    await producer.cancelBatch(caller, params.id);
    return producer.batch(caller, params.id, open.signal(reply, CANCEL_WAIT_MS));
  });
}
