import { timeoutError } from "@fnq/engine";
import { LONGEST_TIMER_MS, type RunError } from "@fnq/protocol";
import type { RunWait } from "@fnq/queue";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { sendRun } from "../download.ts";
import { sendJson } from "../http-server.ts";
import { deadlineOf, originOf } from "../request-parts.ts";
import type { Services } from "../services.ts";
import { endingOf, executeAnswer, type SecretNames } from "../sim/answer.ts";
import { readExecuteRequest, variablesNamed } from "../sim/read-request.ts";
import { withBody } from "../uploads.ts";

const STOPPING: RunError = { code: "worker_lost", message: "fnq stopped before the function had finished." };

interface Submitted {
  /** Absent if the deadline had passed already. */
  wait: RunWait | undefined;
  timeoutMs: number;
  secretNames: SecretNames | undefined;
}

/** The route that Sim and Zelaxy call. It checks its own credentials, as it takes their tokens too. */
export function serveSim(app: FastifyInstance, services: Services): void {
  const { settings, producer, access, open } = services;

  async function submit(request: FastifyRequest, body: Buffer, deadline: number): Promise<Submitted> {
    const parsed = readExecuteRequest(body, deadline - Date.now(), settings);
    const secretNames = request.headers["x-sim-request-private-tool-metadata"] ? variablesNamed(parsed) : undefined;
    // A repeat would not match its first request, as the time that is left has changed.
    const origin = { ...originOf(request), idempotencyKey: undefined };
    const wait = deadline > Date.now() ? await producer.submit(parsed, origin) : undefined;
    return { wait, timeoutMs: parsed.spec.timeoutMs, secretNames };
  }

  app.post(
    "/api/function/execute",
    { onRequest: async (request) => void (request.caller = await access.simCaller(request.headers)) },
    async (request, reply) => {
      const deadline = deadlineOf(request);
      const { wait, timeoutMs, secretNames } = await withBody(request, (body) => submit(request, body, deadline));
      const metadata = request.headers["x-sim-request-private-tool-metadata"];
      if (metadata) void reply.header("x-sim-private-tool-metadata", metadata);
      const timedOut = timeoutError(timeoutMs);
      if (!wait)
        return sendJson(reply, ...executeAnswer({ error: timedOut, stdout: "", runMs: 0 }, timeoutMs, secretNames));

      let finished = false;
      // These callers never come back for a run. If Redis is away, its timeout still ends it.
      const cancel = (): void => void (finished || producer.cancel(request.caller, wait.id).catch(() => {}));
      open.hold(reply, { cutShort: () => {}, abandon: cancel });
      // The deadline stays out of the workflow's, which could then never be put off: a resumed execution brings a later one.
      const run = await open.hold(reply, wait, Math.min(deadline - Date.now(), LONGEST_TIMER_MS)).result;
      finished = run.ended;
      // A timer may fire a moment early by the wall clock.
      const isLate = deadline - Date.now() < 10;

      return sendRun(reply, services, run, (json) => {
        const ending = endingOf(String(json));
        const stands = finished && ending.error?.code !== "queue_ttl";
        const error = stands ? ending.error : isLate ? timedOut : (ending.error ?? STOPPING);
        return executeAnswer({ ...ending, error }, timeoutMs, secretNames);
      });
    },
  );
}
