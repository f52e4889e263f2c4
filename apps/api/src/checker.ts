import { setTimeout as sleep } from "node:timers/promises";
import { checkResult, Compiler, sourceToCheck } from "@fnq/compiler";
import { type CheckResult, Refusal } from "@fnq/protocol";
import type { Producer } from "@fnq/queue";
import type { readRunRequest } from "@fnq/requests";
import type { Settings } from "@fnq/settings";

const CHECK_TIMEOUT_MS = 30_000;
const WORKERS_KNOWN_MS = 1000;

export type CheckRequest = ReturnType<typeof readRunRequest>;

/** The save-time check. This is all that the API compiles: a run is compiled by its worker. */
export class Checker {
  readonly #compiler = new Compiler();
  readonly #producer: Producer;
  readonly #importsEngine: Settings["IMPORTS_ENGINE"];
  #known: { sandbox: Promise<boolean | undefined>; at: number } | undefined;

  constructor(producer: Producer, { IMPORTS_ENGINE }: Settings) {
    this.#importsEngine = IMPORTS_ENGINE;
    this.#producer = producer;
  }

  async check(caller: string, request: CheckRequest): Promise<CheckResult> {
    const tenant = JSON.stringify([caller, request.tenant]);
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    try {
      const result = checkResult(
        await this.#compiler.compile(sourceToCheck(request, this.#importsEngine), tenant, () => signal),
      );
      return result.engine === "sandbox" ? { ...result, sandbox: await this.#workersHaveSandbox() } : result;
    } catch (error) {
      throw signal.aborted
        ? new Refusal("too_large", `code could not be checked within ${CHECK_TIMEOUT_MS} ms.`)
        : error;
    }
  }

  close(): Promise<void> {
    return this.#compiler.close();
  }

  /** The API's own settings need not be its workers', so this asks what they have said. */
  #workersHaveSandbox(): Promise<boolean | undefined> {
    if (this.#known && performance.now() - this.#known.at < WORKERS_KNOWN_MS) return this.#known.sandbox;
    const figures = Promise.race([this.#producer.figures().catch(() => undefined), sleep(WORKERS_KNOWN_MS, undefined)]);
    const sandbox = figures.then((read) => (read?.workers ? read.sandboxWorkers > 0 : undefined));
    this.#known = { sandbox, at: performance.now() };
    return sandbox;
  }
}
