import { timeoutError } from "@fnq/engine";
import type { RunError } from "@fnq/protocol";
import type { ParsedRequest } from "@fnq/requests";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { sendJson } from "../http-server.ts";
import { bodyOf, deadlineOf, LONGEST_WAIT_MS, originOf } from "../request-parts.ts";
import type { Services } from "../services.ts";
import { type Ending, endingOf, executeAnswer } from "../sim/answer.ts";
import { readExecuteRequest, variablesNamed } from "../sim/read-request.ts";

const STOPPING: RunError = { code: "worker_lost", message: "fnq stopped before the function had finished." };

/** The route that existing executors call. It checks its own credentials, as it takes their tokens too. */
export function serveSim(app: FastifyInstance, { settings, producer, access, open }: Services): void {
  async function run(
    request: FastifyRequest,
    reply: FastifyReply,
    parsed: ParsedRequest,
    deadline: number,
  ): Promise<Ending> {
    const timedOut = timeoutError(parsed.spec.timeoutMs);
    if (deadline <= Date.now()) return { error: timedOut, stdout: "", runMs: 0 };

    // A repeat would not match its first request, as the time that is left has changed.
    const { ids, wait } = await producer.submit(parsed, { ...originOf(request), idempotencyKey: undefined });
    let finished = false;
    // These callers never come back for a run. If Redis is away, its timeout still ends it.
    const cancel = (): void => void (finished || producer.cancel(ids.join(), request.caller).catch(() => {}));
    open.add(reply, () => {}, cancel);

    // The deadline stays out of the workflow's, which could then never be put off: a resumed execution brings a later one.
    const held = await open.hold(reply, wait, Math.min(deadline - Date.now(), LONGEST_WAIT_MS));
    finished = held.finished;
    const ending = endingOf(held.runs.join());
    if (finished && ending.error?.code !== "queue_ttl") return ending;
    // A timer may fire a moment early by the wall clock.
    const isLate = deadline - Date.now() < 10;
    return { ...ending, error: isLate ? timedOut : (ending.error ?? STOPPING) };
  }

  app.post(
    "/api/function/execute",
    { onRequest: async (request) => void (request.caller = await access.simCaller(request.headers)) },
    async (request, reply) => {
      const deadline = deadlineOf(request);
      const parsed = readExecuteRequest(bodyOf(request), deadline - Date.now(), settings);
      const ending = await run(request, reply, parsed, deadline);

      const metadata = request.headers["x-sim-request-private-tool-metadata"];
      if (metadata) void reply.header("x-sim-private-tool-metadata", metadata);
      const secretNames = metadata ? variablesNamed(parsed) : undefined;
      return sendJson(reply, ...executeAnswer(ending, parsed.spec.timeoutMs, secretNames));
    },
  );
}
