import { Refusal } from "@fnq/protocol";
import { identifier } from "@fnq/protocol/schema";
import { readBatchRequest, readRunRequest, type ParsedRequest } from "@fnq/requests";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { sendJson } from "../http-server.ts";
import { bodyOf, originOf, queryOf, waitMs } from "../request-parts.ts";
import type { Services } from "../services.ts";

export interface ById {
  Params: { id: string };
}

/** Longer than the queue takes to end a run whose worker does not answer. */
const CANCEL_WAIT_MS = 2000;

function checked<Text extends string | undefined>(field: string, text: Text): Text {
  const issue = identifier.optional().safeParse(text).error?.issues[0];
  if (issue) throw new Refusal("invalid_request", `${field}: ${issue.message}.`);
  return text;
}

export function serveRuns(app: FastifyInstance, { settings, producer, open }: Services): void {
  async function submit(
    request: FastifyRequest,
    reply: FastifyReply,
    parsed: ParsedRequest,
  ): Promise<[status: number, runs: string[]]> {
    const limitMs = waitMs(request, Infinity);
    if (limitMs === 0) return [202, await producer.enqueue(parsed, originOf(request))];
    const { wait } = await producer.submit(parsed, originOf(request));
    const { runs, finished } = await open.hold(reply, wait, limitMs);
    return [finished ? 200 : 202, runs];
  }

  async function answerWithRun(
    { params, caller }: FastifyRequest<ById>,
    reply: FastifyReply,
    limitMs: number,
  ): Promise<FastifyReply> {
    const runs =
      limitMs === 0
        ? await producer.read([params.id], caller)
        : (await open.hold(reply, producer.wait([params.id], caller), limitMs)).runs;
    return sendJson(reply, 200, runs.join());
  }

  app.post("/v1/runs", async (request, reply) => {
    const [status, runs] = await submit(request, reply, readRunRequest(bodyOf(request), settings));
    return sendJson(reply, status, runs.join());
  });

  app.post("/v1/batches", async (request, reply) => {
    const [status, runs] = await submit(request, reply, readBatchRequest(bodyOf(request), settings));
    return sendJson(reply, status, `{"runs":[${runs.join()}]}`);
  });

  app.get<ById>("/v1/runs/:id", (request, reply) => answerWithRun(request, reply, waitMs(request, 0)));

  app.post<ById>("/v1/runs/:id/cancel", async (request, reply) => {
    await producer.cancel(request.params.id, request.caller);
    return answerWithRun(request, reply, CANCEL_WAIT_MS);
  });

  app.post<ById>("/v1/workflows/:id/cancel", async (request) => {
    const tenant = checked("tenant", queryOf(request, "tenant").tenant);
    return { cancelled: await producer.cancelWorkflow(checked("id", request.params.id), request.caller, tenant) };
  });
}
