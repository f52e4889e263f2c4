import { checkResult, sourceToCheck } from "@fnq/compiler";
import { type CheckResult, Refusal } from "@fnq/protocol";
import { readRunRequest } from "@fnq/requests";
import type { FastifyInstance } from "fastify";
import { bodyOf } from "../request-parts.ts";
import type { Services } from "../services.ts";

const CHECK_TIMEOUT_MS = 30_000;

export function serveCheck(app: FastifyInstance, { settings, compiler }: Services): void {
  app.post("/v1/check", async (request): Promise<CheckResult> => {
    const parsed = readRunRequest(bodyOf(request), settings);
    const tenant = JSON.stringify([request.caller, parsed.tenant]);
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    try {
      return checkResult(await compiler.compile(sourceToCheck(parsed), tenant, () => signal));
    } catch (error) {
      throw signal.aborted
        ? new Refusal("too_large", `code could not be checked within ${CHECK_TIMEOUT_MS} ms.`)
        : error;
    }
  });
}
