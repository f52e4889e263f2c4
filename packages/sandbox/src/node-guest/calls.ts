// `tools` and `apis` under Node. `call-frames.ts` describes the connection.
import { connect, type Socket } from "node:net";
import type { ApiCall, ApiReply, BodyChunk, Callable, HostError } from "@fnq/engine";
import { type CallChannel, createApis, createTools, thrownAt, toError } from "@fnq/guest";
import { ByteReader, callFrame, CALLS_MARK, CALLS_PORT, PREFIX_BYTES, readPrefix } from "../call-frames.ts";

// The author's code may replace these.
const { Buffer, setImmediate } = globalThis;
const { parse } = JSON;

type Head = Omit<ApiReply, "first"> & Omit<BodyChunk, "bytes"> & { error?: HostError };
type Reply = Head & { bytes: Buffer };

const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** The connection to the worker, which is opened by the first call. */
export class WorkerCalls implements CallChannel {
  readonly #waiting = new Map<number, (reply: Partial<Reply>) => void>();
  #socket: Socket | undefined;
  #lastId = 0;
  #isClosed = false;

  get isPending(): boolean {
    return this.#waiting.size > 0;
  }

  defineGlobals(callable: Callable, jsonDepth: number): void {
    const define = (name: string, value: object): unknown =>
      Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
    if (callable.tools) define("tools", createTools(this, callable, jsonDepth));
    if (!callable.apis) return;
    const decodeText = (bytes: Uint8Array, encoding?: "latin1"): string => asBuffer(bytes).toString(encoding);
    define("apis", createApis(this, { encodeText: (text) => Buffer.from(text), decodeText, toBuffer: asBuffer }));
  }

  async callTool(name: string, input: string): Promise<string> {
    return (await this.#request({ tool: name }, input)).bytes.toString();
  }

  async callApi({ name, body, ...options }: ApiCall): Promise<ApiReply> {
    const reply = await this.#request({ api: name, ...options, type: body?.type }, body?.content);
    return { ...reply, first: reply };
  }

  read(id: number): Promise<BodyChunk> {
    return this.#request({ read: id });
  }

  /**
   * The function has settled, so no reply reaches its code from now on. As in an isolate, a call that it did not wait
   * for is still made. The verdict takes another way to the worker, so it has to wait until such calls have arrived.
   */
  async close(): Promise<void> {
    const wasPending = this.isPending;
    this.#waiting.clear();
    const arrived = wasPending ? this.#request({ ping: true }) : undefined;
    this.#isClosed = true;
    await arrived?.catch(() => {});
  }

  #request(head: object, body?: string | Uint8Array): Promise<Reply> {
    const callSite = new Error();
    return new Promise((resolve, reject) => {
      if (this.#isClosed) return;
      const id = ++this.#lastId;
      (this.#socket ??= this.#connect()).write(callFrame(id, head, body));
      this.#waiting.set(id, (reply) =>
        reply.error ? reject(thrownAt(callSite, toError(reply.error))) : resolve(reply as Reply),
      );
    });
  }

  #connect(): Socket {
    const socket = connect({ host: "127.0.0.1", port: CALLS_PORT, noDelay: true });
    socket.write(Uint8Array.of(CALLS_MARK));
    this.#receive(new ByteReader(socket)).catch(() => {
      this.#socket = undefined;
      const error = { name: "Error", message: "The connection to the worker was closed before the call was answered." };
      for (const id of this.#waiting.keys()) this.#settle(id, { error });
    });
    return socket;
  }

  async #receive(reader: ByteReader): Promise<void> {
    for (;;) {
      const { id, headBytes, bodyBytes } = readPrefix(await reader.take(PREFIX_BYTES));
      const head = parse((await reader.take(headBytes)).toString()) as Head;
      this.#settle(id, { ...head, bytes: await reader.take(bodyBytes) });
      // All that one reply sets off is done before the next is delivered, even if they arrived together.
      await new Promise((next) => setImmediate(next));
    }
  }

  #settle(id: number, reply: Partial<Reply>): void {
    const settle = this.#waiting.get(id);
    this.#waiting.delete(id);
    settle?.(reply);
  }
}
