// The worker makes the request, under the egress policy. The body is pulled from it a chunk at a time.
import type { BodyChunk, FetchHead, FetchRequest } from "@fnq/engine";
import { requestHost } from "../isolate/host.ts";
import { Chunks, contentOf, readAll } from "./body.ts";
import type { AbortSignal } from "./events.ts";
import { Request, type RequestInit, signalOf, UnparsedUrl } from "./request.ts";
import { receivedResponse, Response } from "./response.ts";

export { Request, Response };

const WITHOUT_BODY = [101, 204, 205, 304];
let lastId = 0;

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
  const content = contentOf(request, true);
  const body = content instanceof Chunks ? await readAll(content) : (content ?? undefined);
  const message: FetchRequest = { url, method, headers: [...request.headers], body, redirect };

  const id = ++lastId;
  const cancel = (): void => void requestHost("fetch.cancel", id);
  const head = await unlessAborted(signal, () => requestHost<FetchHead>("fetch.start", id, message), cancel);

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
