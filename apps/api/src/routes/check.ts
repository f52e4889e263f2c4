import { checkResult, sourceToCheck } from "@fnq/compiler";
import { type CheckResult, Refusal } from "@fnq/protocol";
import { readRunRequest } from "@fnq/requests";
import type { FastifyInstance } from "fastify";
import { bodyOf } from "../request-parts.ts";
import type { Services } from "../services.ts";

const CHECK_TIMEOUT_MS = 30_000;

export function serveCheck(app: FastifyInstance, { settings, compiler }: Services): void {
  app.post("/v1/check", async (request): Promise<CheckResult> => {
    const source = sourceToCheck(readRunRequest(bodyOf(request), settings));
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    try {
      return checkResult(await compiler.compile(source, () => signal));
    } catch (error) {
      throw signal.aborted
        ? new Refusal("too_large", `code could not be checked within ${CHECK_TIMEOUT_MS} ms.`)
        : error;
    }
  });
}
