// The only module that knows the `openai` library. It is imported when the wand is first used.
import { MiB, Refusal } from "@fnq/protocol";
import OpenAI from "openai";
import { EnvHttpProxyAgent, fetch } from "undici";

export interface ModelOptions {
  baseUrl: string;
  model: string;
  apiKey: string | undefined;
  timeoutMs: number;
}

export interface ChatMessage {
  role: "system" | "user" | "assistant";
  content: string;
}

const MAX_REPLY_BYTES = MiB;
const MAX_REASON_CHARS = 500;

/** "Connection error" and "fetch failed" keep the reason further down. */
function reasonOf(error: unknown): string {
  const { cause, message, code } = error as NodeJS.ErrnoException;
  return cause instanceof Error ? reasonOf(cause) : message || String(code);
}

/** A model behind an OpenAI-compatible chat endpoint. */
export class ChatModel {
  readonly #options: ModelOptions;
  readonly #client: OpenAI;
  readonly #dispatcher = new EnvHttpProxyAgent({ headersTimeout: 0, bodyTimeout: 0 });

  constructor(options: ModelOptions) {
    this.#options = options;
    this.#client = new OpenAI({
      baseURL: options.baseUrl,
      // The library insists on a key, and would look for one in the environment. `#send` sets the real one.
      apiKey: "unused",
      fetch: (url, init) => this.#send(String(url), init),
      timeout: options.timeoutMs,
      maxRetries: 0,
      logLevel: "off",
    });
  }

  /** Resolves to the model's reply. Rejects with `wand_failed`, or with the signal's reason. */
  async ask(messages: ChatMessage[], signal: AbortSignal): Promise<string> {
    const { model, apiKey } = this.#options;
    try {
      const completion = await this.#client.chat.completions.create({ model, messages }, { signal });
      // "Compatible" promises little, so nothing in the reply is taken for granted.
      const choice = completion?.choices?.[0];
      if (choice?.finish_reason === "length") throw new Error("Its reply was cut off at its limit of tokens.");
      if (typeof choice?.message?.content === "string") return choice.message.content;
      throw new Error(choice?.message?.refusal || "Its reply is not a chat completion with text.");
    } catch (error) {
      signal.throwIfAborted();
      // An endpoint may quote the key that it rejects.
      const reason = apiKey ? reasonOf(error).replaceAll(apiKey, "[WAND_API_KEY]") : reasonOf(error);
      throw new Refusal("wand_failed", `The model at WAND_BASE_URL failed: ${reason.slice(0, MAX_REASON_CHARS)}`);
    }
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  /**
   * The library adds keys and headers from `OPENAI_*` variables, which may be meant for another service. So its headers
   * are replaced here, and no redirect is followed. It would also read a reply of any size.
   */
  async #send(url: string, { method, body, signal }: RequestInit = {}): Promise<Response> {
    const { apiKey } = this.#options;
    const json = "application/json";
    const response = await fetch(url, {
      method,
      body: body as string,
      signal,
      headers: { "content-type": json, accept: json, ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
      redirect: "error",
      dispatcher: this.#dispatcher,
    });
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      if ((bytes += chunk.length) > MAX_REPLY_BYTES) throw new Error(`Its reply is over ${MAX_REPLY_BYTES} bytes.`);
      chunks.push(chunk);
    }
    const headers = { "content-type": response.headers.get("content-type") ?? json };
    return new Response(bytes > 0 ? Buffer.concat(chunks) : null, { status: response.status, headers });
  }
}
