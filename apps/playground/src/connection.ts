import { ConnectionError, Fnq, RefusedError } from "@fnq/client";
import { parseExactly } from "@fnq/client/exact-json";
import { find, setText } from "./dom.ts";

/** Few, because someone is watching. */
const RETRIES = 2;
const OVERDUE_MS = 4000;
const PROBE_INTERVAL_MS = 1000;
const PROBE_TIMEOUT_MS = 3000;
const UNAVAILABLE = [502, 503, 504];

const isKeyRefusal = (error: unknown): boolean => error instanceof RefusedError && error.code === "unauthorized";

/** Whether the failure ends when the connection is restored, as opposed to being about the request. */
export const isConnectionTrouble = (error: unknown): boolean =>
  error instanceof ConnectionError || isKeyRefusal(error) || (error instanceof RefusedError && error.status === 503);

/** Why a call to the API failed, for someone who sees this page and not its headers. */
export function explain(error: unknown): string {
  if (isKeyRefusal(error)) return "This server needs a valid API key. Enter one at the top of the page.";
  return error instanceof Error ? error.message : String(error);
}

/**
 * The page's way to the API. Every request passes through here, so one banner can say when fnq is slow or away.
 * While it is away, this asks `/readyz` each second. When fnq is back, or has accepted a key after refusing one,
 * this dispatches `restored`, and the parts of the page that showed the trouble try again.
 */
export class Connection extends EventTarget {
  /** Relative, so that a proxy may serve fnq under a path. */
  readonly url = new URL(".", location.href);
  readonly keyField = find<HTMLInputElement>("#key");
  #wasKeyRefused = false;
  #isLost = false;
  readonly #overdue = new Set<object>();

  get apiKey(): string {
    return this.keyField.value.trim();
  }

  get needsKey(): boolean {
    return this.#wasKeyRefused || this.apiKey !== "";
  }

  client(retries = RETRIES): Fnq {
    const { url, apiKey } = this;
    return new Fnq({
      url: url.href,
      apiKey,
      retries,
      parseJson: parseExactly,
      fetch: (...args) => this.#fetch(...args),
    });
  }

  async #fetch(url: RequestInfo | URL, init: RequestInit = {}): Promise<Response> {
    // The feed is silent on purpose until a run ends. The wand waits for its model, whose failure is a 502.
    const isWand = String(url) === `${this.url}v1/generate`;
    const isHeld = isWand || String(url).startsWith(`${this.url}v1/feed`);
    const timer = isHeld ? undefined : setTimeout(() => this.#overdue.add(init) && this.#showBanner(), OVERDUE_MS);
    try {
      const response = await fetch(url, init);
      if (UNAVAILABLE.includes(response.status) && !isWand) void this.#probeUntilRestored();
      else this.#noteKey(response.status === 401);
      return response;
    } catch (error) {
      // The page aborts requests that it no longer needs. That says nothing about fnq, unless they were overdue.
      if (!init.signal?.aborted || this.#overdue.has(init)) void this.#probeUntilRestored();
      throw error;
    } finally {
      clearTimeout(timer);
      this.#overdue.delete(init);
      this.#showBanner();
    }
  }

  #noteKey(isRefused: boolean): void {
    const isRestored = this.#wasKeyRefused && !isRefused;
    this.#wasKeyRefused = isRefused;
    if (isRestored) this.dispatchEvent(new Event("restored"));
  }

  async #probeUntilRestored(): Promise<void> {
    if (this.#isLost) return;
    this.#isLost = true;
    while (this.#isLost) {
      await new Promise((resolve) => setTimeout(resolve, PROBE_INTERVAL_MS));
      const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
      const answer = await fetch(new URL("readyz", this.url), { signal }).catch(() => undefined);
      // A proxy may not pass this route on, and its 404 is no reason to wait for ever.
      this.#isLost = !answer || UNAVAILABLE.includes(answer.status);
    }
    this.#showBanner();
    this.dispatchEvent(new Event("restored"));
  }

  #showBanner(): void {
    const slow = this.#overdue.size > 0 ? "fnq is not answering. Still waiting…" : "";
    setText(find("#connection"), this.#isLost ? "Cannot reach fnq. Trying again…" : slow);
  }
}
