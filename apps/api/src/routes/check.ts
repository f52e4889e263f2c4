import { type CheckResult, readRunRequest, Refusal } from "@fnq/protocol";
import { checkResult, sourceOf } from "@fnq/compiler";
import type { FastifyInstance } from "fastify";
import { bodyOf } from "../request-parts.ts";
import type { Services } from "../services.ts";

const CHECK_TIMEOUT_MS = 30_000;

export function serveCheck(app: FastifyInstance, { settings, compiler }: Services): void {
  app.post("/v1/check", async (request): Promise<CheckResult> => {
    const { spec, credentials, namesGiven } = readRunRequest(bodyOf(request), settings);
    const source = sourceOf(spec, credentials);
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    try {
      return checkResult(await compiler.compile(namesGiven ? source : { ...source, names: undefined }, () => signal));
    } catch (error) {
      throw signal.aborted
        ? new Refusal("too_large", `code could not be checked within ${CHECK_TIMEOUT_MS} ms.`)
        : error;
    }
  });
}
