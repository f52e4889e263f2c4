import type { OutgoingHttpHeaders } from "node:http";
import type { RunView } from "@fnq/queue";
import type { FastifyReply } from "fastify";
import { JSON_TYPE, sendJson } from "./http-server.ts";
import { SMALL_BYTES, type Transfers, type Turn } from "./transfers.ts";

const PIECE_BYTES = 256 * 1024;

export interface DownloadParts {
  transfers: Transfers;
  producer: { received(run: RunView): void };
}

/** An answer that may be large. It is written as fast as its client reads, with a turn for whatever it has in hand. */
export class Download {
  readonly #reply: FastifyReply;
  readonly #parts: DownloadParts;
  #turn: Turn | undefined;
  #wake: ((error?: Error | null) => void) | undefined;

  constructor(reply: FastifyReply, parts: DownloadParts) {
    this.#reply = reply;
    this.#parts = parts;
    reply.raw.once("close", () => {
      this.#turn?.release();
      this.#wake?.(new Error("The client has gone."));
    });
  }

  /** Resolves when there is room for so much of the tenant's, in place of what this answer had. */
  readonly hold = async (tenant: string, bytes: number): Promise<void> => {
    this.#turn?.release();
    this.#turn = bytes > SMALL_BYTES ? this.#parts.transfers.take(tenant, bytes) : undefined;
    if (this.#reply.raw.closed) this.#turn?.release();
    await this.#turn?.granted;
  };

  /** Sends the head, and has `writeBody` write the rest. If that fails, the connection is cut, so the client can tell. */
  async send(status: number, headers: OutgoingHttpHeaders, writeBody: () => Promise<void>): Promise<FastifyReply> {
    const reply = this.#reply.hijack();
    reply.raw.writeHead(status, { ...(reply.getHeaders() as OutgoingHttpHeaders), ...headers });
    await writeBody().then(
      () => reply.raw.end(),
      () => reply.raw.destroy(),
    );
    return reply;
  }

  /** Resolves when the operating system has taken all of it. `runs` are those that it completes. */
  async write(data: string | Buffer, runs: RunView[] = []): Promise<void> {
    const { raw } = this.#reply;
    const bytes = typeof data === "string" ? Buffer.from(data) : data;
    this.#turn?.watch(() => raw.destroy());
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
      await new Promise<void>((resolve, reject) => {
        this.#wake = (error) => (error ? reject(error) : resolve());
        raw.write(bytes.subarray(at, at + PIECE_BYTES), this.#wake);
      });
      this.#turn?.moved(PIECE_BYTES);
    }
    this.#turn?.watch(undefined);
    for (const run of runs) this.#parts.producer.received(run);
  }

  /** Writes runs with commas between them. */
  async writeRuns(groups: AsyncIterable<RunView[]> | Iterable<RunView[]>): Promise<void> {
    let separator = "";
    for await (const group of groups) {
      while (group.length > 0) {
        // The small ones at its start go together, and a large one alone.
        const small = group.findIndex(({ text }) => text === undefined);
        const runs = group.splice(0, small === -1 ? group.length : Math.max(small, 1));
        const [first] = runs as [RunView];
        await this.hold(
          first.tenant,
          runs.reduce((sum, { bytes }) => sum + bytes, 0),
        );
        if (small === 0) await this.write(separator);
        await this.write(small === 0 ? await first.load() : separator + runs.map(({ text }) => text).join(), runs);
        separator = ",";
      }
      await this.hold("", 0);
    }
  }
}

/** Answers with one run, or with what `convert` makes of its JSON. */
export async function sendRun(
  reply: FastifyReply,
  parts: DownloadParts,
  run: RunView,
  convert: (json: string | Buffer) => [status: number, json: string | Buffer],
): Promise<FastifyReply> {
  if (run.text !== undefined) {
    if (reply.request.method !== "HEAD") reply.raw.once("finish", () => parts.producer.received(run));
    return sendJson(reply, ...convert(run.text));
  }
  const download = new Download(reply, parts);
  await download.hold(run.tenant, run.bytes);
  const [status, json] = convert(await run.load());
  if (reply.request.method === "HEAD") return sendJson(reply, status, json);
  const headers = { "content-type": JSON_TYPE, "content-length": Buffer.byteLength(json) };
  return download.send(status, headers, () => download.write(json, [run]));
}
