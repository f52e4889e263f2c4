import { setTimeout as sleep } from "node:timers/promises";
import { checkResult, sourceToCheck } from "@fnq/compiler";
import { type CheckResult, Refusal } from "@fnq/protocol";
import { readRunRequest } from "@fnq/requests";
import type { FastifyInstance } from "fastify";
import { bodyOf } from "../request-parts.ts";
import type { Services } from "../services.ts";

const CHECK_TIMEOUT_MS = 30_000;
const WORKERS_KNOWN_MS = 1000;

export function serveCheck(app: FastifyInstance, { settings, compiler, producer }: Services): void {
  let known: { sandbox: Promise<boolean | undefined>; at: number } | undefined;
  /** The API's own settings need not be its workers', so this asks what they have said. */
  function workersHaveSandbox(): Promise<boolean | undefined> {
    if (known && performance.now() - known.at < WORKERS_KNOWN_MS) return known.sandbox;
    const figures = Promise.race([producer.figures().catch(() => undefined), sleep(WORKERS_KNOWN_MS, undefined)]);
    const sandbox = figures.then((read) => (read?.workers ? read.sandboxWorkers > 0 : undefined));
    return (known = { sandbox, at: performance.now() }).sandbox;
  }

  app.post("/v1/check", async (request): Promise<CheckResult> => {
    const parsed = readRunRequest(bodyOf(request), settings);
    const tenant = JSON.stringify([request.caller, parsed.tenant]);
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    try {
      const result = checkResult(await compiler.compile(sourceToCheck(parsed), tenant, () => signal));
      return result.engine === "sandbox" ? { ...result, sandbox: await workersHaveSandbox() } : result;
    } catch (error) {
      throw signal.aborted
        ? new Refusal("too_large", `code could not be checked within ${CHECK_TIMEOUT_MS} ms.`)
        : error;
    }
  });
}
