// The worker makes the request, under the egress policy. The body is pulled from it a chunk at a time.
import type { BodyChunk, FetchHead, FetchRequest } from "@fnq/engine";
import { requestHost } from "../isolate/host.ts";
import type { AbortSignal } from "./abort.ts";
import { readAll, takeContent } from "./body.ts";
import { Chunks } from "./chunks.ts";
import { Request, type RequestInit, signalOf, UnparsedUrl } from "./request.ts";
import { receivedResponse, Response, WITHOUT_BODY } from "./response.ts";

export { Request, Response };

const FAILED = "fetch failed: ";
let lastId = 0;

/** As in Node, the reason for a failure is also its `cause`, which does not cross from the worker. */
function addCause(error: Error & { code?: string }): never {
  if (error.message.startsWith(FAILED)) {
    const value = Object.assign(new Error(error.message.slice(FAILED.length)), error.code && { code: error.code });
    Object.defineProperty(error, "cause", { __proto__: null, value, writable: true, configurable: true } as object);
  }
  throw error;
}

function unlessAborted<Value>(
  signal: AbortSignal | undefined,
  start: () => Promise<Value>,
  cancel: () => void,
): Promise<Value> {
  if (!signal) return start();
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      cancel();
      reject(signal.reason);
    };
    if (signal.aborted) return abort();
    signal.addEventListener("abort", abort);
    void start()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  const request = new Request(input instanceof Request ? input : new UnparsedUrl(String(input)), init);
  const { url, method, redirect } = request;
  const signal = signalOf(request);
  signal?.throwIfAborted();

  // Only a streamed body is waited for, so a request that nobody awaits has left when its run returns.
  const content = takeContent(request);
  const isWhole = content === null || typeof content === "string" || content instanceof Uint8Array;
  // As in Node, a stream that is sent may give strings, though one that is read may not.
  const body = isWhole
    ? (content ?? undefined)
    : await readAll(content instanceof Chunks ? content : Chunks.from(content));
  const message: FetchRequest = { url, method, headers: [...request.headers], body, redirect };

  const id = ++lastId;
  const cancel = (): void => void requestHost("fetch.cancel", id);
  const head = await unlessAborted(
    signal,
    () => requestHost<FetchHead>("fetch.start", id, message).catch(addCause),
    cancel,
  );

  let { first } = head;
  const read = async (): Promise<BodyChunk> => {
    const arrived = first;
    first = undefined;
    return arrived ?? requestHost("fetch.read", id);
  };
  const hasBody = method !== "HEAD" && !WITHOUT_BODY.includes(head.status);
  return receivedResponse(
    head,
    hasBody ? new Chunks({ pull: () => unlessAborted(signal, read, cancel), cancel }) : null,
  );
}
