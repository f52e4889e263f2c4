import type { BodyChunk } from "@fnq/engine";
import { decodeWebText, encodeText, isBufferSource, joinBytes, viewBytes } from "../isolate/bytes.ts";
import * as node from "../node/stream.ts" with { lazy: "true" };
import { thrownAt } from "../run/host-errors.ts";
import { isObject } from "../run/json.ts";
import * as blobs from "./blob.ts" with { lazy: "true" };
import { Chunks } from "./chunks.ts";
import * as forms from "./form-data.ts" with { lazy: "true" };
import type { Headers } from "./headers.ts";
import * as streams from "./streams.ts" with { lazy: "true" };
import { toText } from "./webidl.ts";

type Stream = streams.ReadableStream<Uint8Array>;

/** A stream here is one that the author gave. */
export type Content = string | Uint8Array<ArrayBuffer> | Chunks | Stream | null;

/** Classes are told apart by their tag, so that a plain body loads none of them. */
const tagOf = (value: unknown): unknown => isObject(value) && Reflect.get(value, Symbol.toStringTag);
const isStream = (value: unknown): value is Stream => tagOf(value) === "ReadableStream";
/** One of Node's first kind, which cannot be iterated. The `form-data` package is one, and HTTP clients pass it on. */
const isOldStream = (value: unknown): value is NodeJS.ReadableStream =>
  isObject(value) &&
  !(Symbol.asyncIterator in value) &&
  ["pipe", "on"].every((name) => typeof Reflect.get(value, name) === "function");
const isUnusable = (stream: Stream): boolean => stream.locked || streams.isDisturbed(stream);

/** The content of whatever was given as a body, and the type that it implies. */
function extract(init: unknown): [Content, string?] {
  if (init === null || init === undefined || init instanceof Chunks) return [init ?? null];
  if (isBufferSource(init)) return [viewBytes(init).slice()];
  if (isOldStream(init)) return extract(init.pipe(new node.stream.PassThrough()));
  switch (tagOf(init)) {
    case "URLSearchParams":
      return [String(init), "application/x-www-form-urlencoded;charset=UTF-8"];
    case "FormData":
      return extract(forms.encodeForm(init as forms.FormData));
    case "Blob":
    case "File":
      return [blobs.bytesOf(init as blobs.Blob), (init as blobs.Blob).type];
    case "ReadableStream":
      if (isUnusable(init as Stream)) throw new TypeError("The body's stream is locked, or has already been read.");
      return [init as Stream];
  }
  if (isObject(init) && Symbol.asyncIterator in init) return [Chunks.from(init as AsyncIterable<Uint8Array>)];
  return [toText(init), "text/plain;charset=UTF-8"];
}

async function readStream(stream: Stream): Promise<Uint8Array<ArrayBuffer>> {
  const reader = stream.getReader();
  const parts: Uint8Array[] = [];
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    if (!(next.value instanceof Uint8Array)) {
      throw new TypeError("A body's stream must give Uint8Arrays. Pipe text through a TextEncoderStream.");
    }
    parts.push(next.value);
  }
  return joinBytes(parts);
}

export async function readAll(content: Content, asText = false): Promise<Uint8Array<ArrayBuffer>> {
  if (isStream(content)) return readStream(content);
  if (!(content instanceof Chunks))
    return typeof content === "string" ? encodeText(content) : (content?.slice() ?? new Uint8Array());
  const parts: Uint8Array[] = [];
  for (let chunk: BodyChunk | undefined; !chunk?.last;) {
    [chunk, content] = await content.next();
    if (asText && chunk.notAsText) throw new RangeError(chunk.notAsText);
    parts.push(chunk.bytes);
  }
  return joinBytes(parts);
}

async function readText(content: Content): Promise<string> {
  if (typeof content === "string") return decodeWebText(content);
  const first = content instanceof Chunks ? (await content.next())[0] : undefined;
  if (first?.text !== undefined && !first.notAsText) return decodeWebText(first.text);
  return decodeWebText(await readAll(content, true));
}

/** A body's content, which then counts as read. */
export let takeContent: (body: Body) => Content;

/** A body's content, for a clone. */
export let shareContent: (body: Body) => Content;

/** What requests and responses share. */
export class Body {
  readonly #headers: Headers;
  #content: Content;
  #taken = false;
  /** What `body` gives: the author's own stream, or one over the content that is made when it is asked for. */
  #stream: Stream | undefined;

  static {
    takeContent = (body) => body.#take();
    shareContent = (body) => {
      const content = body.#unread();
      if (content instanceof Chunks) return content.share();
      if (!isStream(content)) return content;
      const [kept, shared] = content.tee();
      body.#content = body.#stream = kept;
      return shared;
    };
  }

  constructor(init: unknown, headers: Headers) {
    const [content, type] = extract(init);
    this.#content = content;
    this.#headers = headers;
    if (isStream(content)) this.#stream = content;
    if (type && !headers.has("content-type")) headers.set("content-type", type);
  }

  #unread(): Content {
    if (this.bodyUsed) throw new TypeError("The body has already been read.");
    if (this.#stream?.locked) throw new TypeError("The body's stream is locked to a reader.");
    return this.#content;
  }

  #take(): Content {
    const content = this.#unread();
    if (content === null) return null;
    if (this.#stream !== content) this.#stream?.getReader();
    return this.#release();
  }

  /** Hands the content over. Holding on to it would keep every chunk of a long body in memory. */
  #release(): Content {
    const content = this.#content;
    this.#taken = true;
    this.#content = "";
    return content;
  }

  /** Errors point at the call even when its promise is returned rather than awaited. */
  async #read<Value>(read: (content: Content) => Promise<Value>): Promise<Value> {
    const callSite = new Error();
    try {
      return await read(this.#take());
    } catch (error) {
      const isOurs = error instanceof TypeError || error instanceof RangeError || error instanceof SyntaxError;
      throw isOurs ? thrownAt(callSite, error) : error;
    }
  }

  #makeStream(): Stream {
    let rest: Content = null;
    const stream = streams.byteStream({
      pull: async () => {
        rest ??= this.#release();
        if (!(rest instanceof Chunks)) return { bytes: await readAll(rest), last: true };
        let chunk: BodyChunk;
        [chunk, rest] = await rest.next();
        return chunk;
      },
      cancel: () => {
        rest ??= this.#release();
        if (rest instanceof Chunks) rest.leave();
      },
    });
    if (this.#taken) stream.getReader();
    return stream;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get bodyUsed(): boolean {
    return this.#taken || (this.#stream !== undefined && streams.isDisturbed(this.#stream));
  }

  get body(): Stream | null {
    return this.#content === null ? null : (this.#stream ??= this.#makeStream());
  }

  bytes(): Promise<Uint8Array<ArrayBuffer>> {
    return this.#read(readAll);
  }

  arrayBuffer(): Promise<ArrayBuffer> {
    return this.#read(async (content) => (await readAll(content)).buffer);
  }

  text(): Promise<string> {
    return this.#read(readText);
  }

  json(): Promise<unknown> {
    return this.#read(async (content) => JSON.parse(await readText(content)) as unknown);
  }

  blob(): Promise<blobs.Blob> {
    return this.#read(async (content) => new blobs.Blob([await readAll(content)], { type: this.#contentType }));
  }

  formData(): Promise<forms.FormData> {
    return this.#read(async (content) => forms.decodeForm(await readAll(content), this.#contentType));
  }

  get #contentType(): string {
    return this.#headers.get("content-type") ?? "";
  }
}
