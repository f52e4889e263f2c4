// Reads the bodies of requests. They stay bytes, whatever their declared type: `curl -d` declares a form.
import { Refusal } from "@fnq/protocol";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { bodyOf } from "./request-parts.ts";
import { SMALL_BYTES, type Transfers, type Turn } from "./transfers.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** Held by a large body, until it is let go. */
    turn: Turn | undefined;
  }
}

type Done = (error: Error | null, body?: Buffer) => void;

const STALLED = "The body arrived too slowly while other requests were waiting for memory. Send it again.";

/** Gives the body to `use`, and lets go of it when that is done, as the request may then wait for an hour. */
export async function withBody<Result>(
  request: FastifyRequest,
  use: (body: Buffer) => Promise<Result>,
): Promise<Result> {
  try {
    return await use(bodyOf(request));
  } finally {
    request.body = undefined;
    request.turn?.release();
  }
}

/**
 * A large body takes its turn only once its start has arrived, so that merely declaring one holds nothing. Its tenant is
 * inside it, so it waits with the caller's other bodies of about its size, and passes any that are much larger.
 */
function readBody(request: FastifyRequest, transfers: Transfers, maxBytes: number, done: Done): void {
  const { raw, headers } = request;
  const tooLarge = (): Refusal =>
    new Refusal("too_large", `The body is larger than ${maxBytes} bytes (MAX_REQUEST_BYTES).`);
  const expected = Number(headers["content-length"] ?? maxBytes);
  if (expected > maxBytes) return done(tooLarge());

  let chunks: Buffer[] = [];
  let body: Buffer | undefined;
  let length = 0;
  const finish = (error: Error | null): void => {
    raw.off("data", onData).off("end", onEnd).off("error", finish).resume();
    request.turn?.watch(undefined);
    const whole = error ? undefined : (body?.subarray(0, length) ?? Buffer.concat(chunks, length));
    [chunks, body] = [[], undefined];
    done(error && !(error instanceof Refusal) ? new Refusal("invalid_request", "The body was cut off.") : error, whole);
  };
  const waitForTurn = async (): Promise<void> => {
    const sizeClass = Math.floor(Math.log2(expected) / 2);
    const turn = (request.turn = transfers.take(`${request.caller} ${sizeClass}`, expected, { mayRefuse: true }));
    await turn.granted;
    // Only the pages that are written take memory.
    body = Buffer.allocUnsafeSlow(expected);
    Buffer.concat(chunks.splice(0)).copy(body);
    turn.watch(() => finish(new Refusal("upload_stalled", STALLED)));
    raw.on("end", onEnd).resume();
    if (raw.readableEnded) onEnd();
  };
  const onData = (chunk: Buffer): void => {
    if (length + chunk.length > expected) return finish(tooLarge());
    if (body) chunk.copy(body, length);
    else chunks.push(chunk);
    length += chunk.length;
    request.turn?.moved(chunk.length);
    if (length <= SMALL_BYTES || request.turn) return;
    raw.pause().off("end", onEnd);
    waitForTurn().catch((error: Error) => raw.listenerCount("data") > 0 && finish(error));
  };
  const onEnd = (): void => finish(null);
  raw.on("data", onData).on("end", onEnd).on("error", finish);
}

export function readBodies(app: FastifyInstance, transfers: Transfers, maxBytes: number): void {
  app.decorateRequest("turn", undefined);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (request, _, done) => readBody(request, transfers, maxBytes, done));
  // For a request whose route does not let go of its body, or that never reaches its route.
  app.addHook("preParsing", (request, { raw }, payload, done) => {
    if (!(Number(request.headers["content-length"]) <= SMALL_BYTES)) raw.once("close", () => request.turn?.release());
    done(null, payload);
  });
}
