// Serves the `tools` and `apis` of one run in a sandbox. The author's code can write to the connection itself, so every
// request is checked, and all that the worker holds for one counts toward its tenant's bytes before it is read.
import type { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { type ApiCall, type ApiReply, type BodyChunk, type RunHost, toHostError } from "@fnq/engine";
import { parseJson } from "@fnq/json";
import { z } from "zod";
import { ByteReader, callFrame, type Prefix, PREFIX_BYTES, readPrefix } from "../call-frames.ts";

/** A head holds a name, and the values for one URL. */
const MAX_HEAD_BYTES = 256 * 1024;
/** What the worker spends on an open request, whatever its size. It also covers a reply that is an error. */
const BYTES_PER_REQUEST = 4096;
/** After this many requests, other runs get the worker's thread. */
const REQUESTS_PER_TURN = 32;

const pairs = z.array(z.tuple([z.string(), z.string()]));
const requestHead = z.union([
  z.strictObject({ tool: z.string() }),
  z.strictObject({
    api: z.string(),
    path: pairs,
    query: pairs,
    type: z.string().max(100).optional(),
    timeoutMs: z.number().positive().optional(),
  }),
  z.strictObject({ read: z.int() }),
  z.strictObject({ ping: z.literal(true) }),
]);

type Reply = [head: object, body?: string | Uint8Array];
type Release = () => void;

export interface CallHost extends Pick<RunHost, "request"> {
  /** Throws when the tenant has no room. `what` starts its message. */
  takeBytes(amount: number, what: string): Release;
}

const chunkReply = ({ bytes, last, notAsText }: BodyChunk, more?: object): Reply => [
  { ...more, last, notAsText },
  bytes,
];

export class CallServer {
  readonly #host: CallHost;
  readonly #connections = new Set<Duplex>();
  /** A tool call may never be answered, so what it holds is given back when the run ends. */
  readonly #held = new Set<Release>();
  #isClosed = false;

  constructor(host: CallHost) {
    this.#host = host;
  }

  accept(connection: Duplex): void {
    if (this.#isClosed) return void connection.destroy();
    this.#connections.add(connection.once("close", () => this.#connections.delete(connection)));
    this.#serve(connection).catch(() => connection.destroy());
  }

  /** The run has ended, and can make no more calls. */
  close(): void {
    this.#isClosed = true;
    for (const connection of this.#connections) connection.destroy();
    for (const release of this.#held) release();
  }

  async #serve(connection: Duplex): Promise<void> {
    const reader = new ByteReader(connection);
    for (let count = 1; !this.#isClosed; count++) {
      const prefix = readPrefix(await reader.take(PREFIX_BYTES));
      let release: Release;
      try {
        release = this.#admit(prefix);
      } catch (error) {
        await reader.skip(prefix.headBytes + prefix.bodyBytes);
        // Nothing counts this reply's bytes, so no more is read until it has gone.
        await new Promise((sent) => connection.write(callFrame(prefix.id, { error: toHostError(error) }), sent));
        await setImmediate();
        continue;
      }
      const [head, body] = [await reader.take(prefix.headBytes), await reader.take(prefix.bodyBytes)];
      if (this.#isClosed) return;
      this.#handle(head, body).then(
        (reply) => this.#reply(connection, prefix.id, reply, release),
        (error: unknown) => this.#reply(connection, prefix.id, [{ error: toHostError(error) }], release),
      );
      if (count % REQUESTS_PER_TURN === 0) await setImmediate();
    }
  }

  #admit({ headBytes, bodyBytes }: Prefix): Release {
    if (headBytes > MAX_HEAD_BYTES)
      throw new RangeError(`A call's name, path and query take more than ${MAX_HEAD_BYTES} bytes.`);
    return this.#take(BYTES_PER_REQUEST + headBytes + bodyBytes, "The call");
  }

  #take(amount: number, what: string): Release {
    if (this.#isClosed) throw new Error("The run has ended.");
    const giveBack = this.#host.takeBytes(amount, what);
    const release = (): void => void (this.#held.delete(release) && giveBack());
    this.#held.add(release);
    return release;
  }

  /** It asks the host before it first waits, so calls keep their order. */
  async #handle(json: Buffer, body: Buffer): Promise<Reply> {
    const head = requestHead.safeParse(parseJson(json.toString())).data;
    if (!head) throw new TypeError("The call is malformed.");
    if ("ping" in head) return [{}];
    if ("tool" in head) return [{}, (await this.#host.request("tools.call", [head.tool, body.toString()])) as string];
    if ("read" in head) return chunkReply((await this.#host.request("fetch.read", [head.read])) as BodyChunk);
    const { api: name, type, ...options } = head;
    const call: ApiCall = { name, ...options, body: type === undefined ? undefined : { content: body, type } };
    const { first, ...reply } = (await this.#host.request("apis.execute", [call])) as ApiReply;
    return chunkReply(first, reply);
  }

  /** A reply stays in the worker for as long as the guest does not read it. */
  #reply(connection: Duplex, id: number, reply: Reply, releaseRequest: Release): void {
    let frame = callFrame(id, ...reply);
    let releaseReply: Release | undefined;
    try {
      if (frame.length > BYTES_PER_REQUEST) releaseReply = this.#take(frame.length, "The reply");
    } catch (error) {
      frame = callFrame(id, { error: toHostError(error) });
    }
    connection.write(frame, () => {
      releaseRequest();
      releaseReply?.();
    });
  }
}
