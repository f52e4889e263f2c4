import { Budget } from "@fnq/budget";
import { type CheckResult, Refusal } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";
import type { Checker } from "../checker.ts";
import type { ChatMessage, ChatModel, ModelOptions } from "./chat-model.ts";
import { codeInReply } from "./code-in-reply.ts";
import { correctionMessage, fenced, rulesMessage, taskMessage } from "./messages.ts";
import type { GenerateRequest } from "./read-request.ts";
import type { WandMetrics } from "./wand-metrics.ts";

export interface Generated {
  code: string;
  check: CheckResult;
}

/** Has a model write a function. If the code fails the save-time check, the model gets one chance to correct it. */
export class Wand {
  readonly #settings: Settings;
  readonly #options: ModelOptions;
  readonly #checker: Checker;
  readonly #metrics: WandMetrics;
  /** Counts the requests in progress. */
  readonly #budget: Budget;
  #model: Promise<ChatModel> | undefined;

  /** There is no wand unless the operator has named an endpoint. */
  static from(settings: Settings, checker: Checker, metrics: WandMetrics): Wand | undefined {
    const { WAND_BASE_URL: baseUrl, WAND_MODEL: model, WAND_API_KEY: apiKey, WAND_TIMEOUT_MS: timeoutMs } = settings;
    if (!baseUrl) return undefined;
    if (!model) throw new StartError("WAND_BASE_URL needs WAND_MODEL, the name of the model to ask.");
    return new Wand(settings, { baseUrl, model, apiKey, timeoutMs }, checker, metrics);
  }

  private constructor(settings: Settings, options: ModelOptions, checker: Checker, metrics: WandMetrics) {
    this.#settings = settings;
    this.#options = options;
    this.#checker = checker;
    this.#metrics = metrics;
    this.#budget = new Budget(settings.WAND_CONCURRENCY);
  }

  /** `ended` aborts when the caller has left, or the API is about to stop. Rejects with a {@link Refusal}. */
  async generate(caller: string, request: GenerateRequest, ended: AbortSignal): Promise<Generated> {
    const tenant = JSON.stringify([caller, request.toCheck.tenant]);
    if (!this.#budget.hasRoom(tenant, 1)) {
      this.#metrics.count("refused");
      throw new Refusal("queue_full", "The wand is writing too many functions at once (WAND_CONCURRENCY).");
    }
    this.#budget.take(tenant, 1);
    const { timeoutMs } = this.#options;
    const timeout = AbortSignal.timeout(timeoutMs);
    try {
      const generated = await this.#converse(caller, request, AbortSignal.any([ended, timeout]));
      this.#metrics.count(generated.check.ok ? "passed" : "failed_check");
      return generated;
    } catch (error) {
      if (ended.aborted) throw new Refusal("unavailable", "The API is stopping. Send the request again.");
      this.#metrics.count("failed");
      if (!timeout.aborted) throw error;
      throw new Refusal("wand_failed", `The model did not finish within ${timeoutMs} ms (WAND_TIMEOUT_MS).`);
    } finally {
      this.#budget.release(tenant, 1);
    }
  }

  async close(): Promise<void> {
    await (await this.#model)?.close();
  }

  async #converse(caller: string, request: GenerateRequest, signal: AbortSignal): Promise<Generated> {
    const { toCheck, language } = request;
    const model = await (this.#model ??= import("./chat-model.ts").then((made) => new made.ChatModel(this.#options)));
    const write = async (messages: ChatMessage[]): Promise<Generated> => {
      const code = this.#codeIn(await model.ask(messages, signal));
      return { code, check: await this.#checker.check(caller, { ...toCheck, spec: { ...toCheck.spec, code } }) };
    };

    const opening: ChatMessage[] = [
      { role: "system", content: rulesMessage(request) },
      { role: "user", content: taskMessage(request) },
    ];
    const first = await write(opening);
    if (first.check.ok) return first;
    return write([
      ...opening,
      { role: "assistant", content: fenced(first.code, language) },
      { role: "user", content: correctionMessage(first.check) },
    ]);
  }

  #codeIn(reply: string): string {
    const code = codeInReply(reply);
    const { MAX_CODE_BYTES } = this.#settings;
    if (!code.trim()) throw new Refusal("wand_failed", "The model's reply has no code.");
    if (Buffer.byteLength(code) <= MAX_CODE_BYTES) return code;
    throw new Refusal("wand_failed", `The model's code is larger than ${MAX_CODE_BYTES} bytes (MAX_CODE_BYTES).`);
  }
}
