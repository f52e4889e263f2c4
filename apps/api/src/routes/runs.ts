import type { RunView } from "@fnq/queue";
import { readRunRequest } from "@fnq/requests";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { sendRun } from "../download.ts";
import { type ById, CANCEL_WAIT_MS, identifierOf, originOf, queryOf, waitMs } from "../request-parts.ts";
import type { Services } from "../services.ts";
import { readToolAnswer } from "../tool-answer.ts";
import { withBody } from "../uploads.ts";

export function serveRuns(app: FastifyInstance, services: Services): void {
  const { settings, producer, open } = services;
  const send = (reply: FastifyReply, status: number, run: RunView): Promise<FastifyReply> =>
    sendRun(reply, services, run, (json) => [status, json]);

  async function answerWithRun(
    request: FastifyRequest<ById>,
    reply: FastifyReply,
    limitMs: number,
  ): Promise<FastifyReply> {
    const { caller, params } = request;
    if (limitMs === 0) return send(reply, 200, await producer.read(caller, params.id));
    return send(reply, 200, await open.hold(reply, producer.wait(caller, params.id), limitMs).result);
  }

  app.post("/v1/runs", async (request, reply) => {
    const [limitMs, origin] = [waitMs(request, Infinity), originOf(request)];
    if (limitMs === 0)
      return send(
        reply,
        202,
        await withBody(request, (body) => producer.enqueue(readRunRequest(body, settings), origin)),
      );
    const wait = await withBody(request, (body) => producer.submit(readRunRequest(body, settings), origin));
    const run = await open.hold(reply, wait, limitMs).result;
    return send(reply, run.ended ? 200 : 202, run);
  });

  app.get<ById>("/v1/runs/:id", (request, reply) => answerWithRun(request, reply, waitMs(request, 0)));

  app.post<{ Params: { id: string; callId: string } }>("/v1/runs/:id/calls/:callId", async (request, reply) => {
    const [{ id, callId }, limitMs] = [request.params, waitMs(request, 0)];
    await withBody(request, (body) => producer.answerCall(request.caller, id, callId, readToolAnswer(body, settings)));
    return answerWithRun(request, reply, limitMs);
  });

  app.post<ById>("/v1/runs/:id/cancel", async (request, reply) => {
    await producer.cancel(request.caller, request.params.id);
    return answerWithRun(request, reply, CANCEL_WAIT_MS);
  });

  app.post<ById>("/v1/workflows/:id/cancel", async (request) => {
    const tenant = identifierOf("tenant", queryOf(request, "tenant").tenant);
    return { cancelled: await producer.cancelWorkflow(request.caller, tenant, identifierOf("id", request.params.id)) };
  });
}
