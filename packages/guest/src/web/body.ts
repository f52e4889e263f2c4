import type { BodyChunk } from "@fnq/engine";
import { decodeWebText, encodeText, isBufferSource, joinBytes, viewBytes } from "../isolate/bytes.ts";
import { thrownAt } from "../isolate/host.ts";
import { isObject } from "../run/json.ts";
import * as blobModule from "./blob.ts" with { lazy: "true" };
import type { Blob } from "./blob.ts";
import * as formDataModule from "./form-data.ts" with { lazy: "true" };
import type { FormData } from "./form-data.ts";
import type { Headers } from "./headers.ts";
import * as streams from "./streams.ts" with { lazy: "true" };

interface Source {
  pull(): Promise<BodyChunk>;
  cancel(): void;
}

/** A body as a list that fills as it is read. Clones share the list, and each keeps its own place in it. */
export class Chunks {
  readonly #source: Source;
  readonly #readers: { count: number };
  #link: Promise<[BodyChunk, Chunks]> | undefined;

  constructor(source: Source, readers = { count: 1 }) {
    this.#source = source;
    this.#readers = readers;
  }

  next(): Promise<[BodyChunk, Chunks]> {
    return (this.#link ??= this.#source.pull().then((chunk) => [chunk, new Chunks(this.#source, this.#readers)]));
  }

  share(): this {
    this.#readers.count++;
    return this;
  }

  /** The source is cancelled when its last reader leaves. */
  leave(): void {
    if (--this.#readers.count === 0) this.#source.cancel();
  }
}

export type Content = string | Uint8Array<ArrayBuffer> | Chunks | null;

function fromIterable(source: AsyncIterable<Uint8Array | string>): Chunks {
  const iterator = source[Symbol.asyncIterator]();
  const pull = async (): Promise<BodyChunk> => {
    const { done, value = "" } = await iterator.next();
    return { bytes: typeof value === "string" ? encodeText(value) : viewBytes(value), last: Boolean(done) };
  };
  return new Chunks({ pull, cancel: () => void iterator.return?.() });
}

/** The content of whatever was given as a body, and the type that it implies. */
function extract(init: unknown): [Content, string?] {
  if (init === null || init === undefined || init instanceof Chunks) return [init ?? null];
  if (isBufferSource(init)) return [viewBytes(init).slice()];
  // By tag, so that a plain body loads none of these classes.
  switch (isObject(init) && Reflect.get(init, Symbol.toStringTag)) {
    case "URLSearchParams":
      return [String(init), "application/x-www-form-urlencoded;charset=UTF-8"];
    case "FormData":
      return extract(formDataModule.encodeForm(init as FormData));
    case "Blob":
    case "File":
      return [blobModule.bytesOf(init as Blob), (init as Blob).type];
  }
  if (isObject(init) && Symbol.asyncIterator in init) return [fromIterable(init as AsyncIterable<Uint8Array>)];
  return [String(init), "text/plain;charset=UTF-8"];
}

export async function readAll(content: Content, asText = false): Promise<Uint8Array<ArrayBuffer>> {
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

/** A body's content, which `use` marks as read. */
export let contentOf: (body: Body, use: boolean) => Content;

/** A body's content, for a clone. */
export function shareContent(body: Body): Content {
  const content = contentOf(body, false);
  return content instanceof Chunks ? content.share() : content;
}

/** What requests and responses share. */
export class Body {
  readonly #headers: Headers;
  #content: Content;
  #used = false;
  #stream: streams.ReadableStream<Uint8Array> | undefined;

  static {
    contentOf = (body, use) => body.#take(use);
  }

  constructor(init: unknown, headers: Headers) {
    const [content, type] = extract(init);
    this.#content = content;
    this.#headers = headers;
    if (type && !headers.has("content-type")) headers.set("content-type", type);
  }

  #take(use: boolean): Content {
    if (this.#used) throw new TypeError("The body has already been read.");
    const content = this.#content;
    if (use && content !== null) {
      this.#used = true;
      this.#content = "";
    }
    return content;
  }

  /** Errors point at the call even when its promise is returned rather than awaited. */
  async #read<Value>(read: (content: Content) => Promise<Value>): Promise<Value> {
    const callSite = new Error();
    try {
      return await read(this.#take(true));
    } catch (error) {
      const isOurs = error instanceof TypeError || error instanceof RangeError || error instanceof SyntaxError;
      throw isOurs ? thrownAt(callSite, error) : error;
    }
  }

  get headers(): Headers {
    return this.#headers;
  }

  get bodyUsed(): boolean {
    return this.#used;
  }

  get body(): streams.ReadableStream<Uint8Array> | null {
    if (this.#content === null) return null;
    let rest: Content = null;
    const pull = async (
      controller: Pick<ReadableStreamDefaultController<Uint8Array>, "enqueue" | "close">,
    ): Promise<void> => {
      rest ??= this.#take(true);
      let chunk: BodyChunk;
      if (rest instanceof Chunks) [chunk, rest] = await rest.next();
      else chunk = { bytes: await readAll(rest), last: true };
      if (chunk.bytes.length > 0 || !chunk.last) controller.enqueue(chunk.bytes);
      if (chunk.last) controller.close();
    };
    const cancel = (): void => {
      rest ??= this.#take(true);
      if (rest instanceof Chunks) rest.leave();
    };
    return (this.#stream ??= new streams.ReadableStream({ pull, cancel }, { highWaterMark: 0 }));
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

  blob(): Promise<Blob> {
    return this.#read(async (content) => new blobModule.Blob([await readAll(content)], { type: this.#contentType }));
  }

  formData(): Promise<FormData> {
    return this.#read(async (content) => formDataModule.decodeForm(await readAll(content), this.#contentType));
  }

  get #contentType(): string {
    return this.#headers.get("content-type") ?? "";
  }
}

async function readText(content: Content): Promise<string> {
  if (typeof content === "string") return content;
  const first = content instanceof Chunks ? (await content.next())[0] : undefined;
  if (first?.text !== undefined && !first.notAsText) return decodeWebText(first.text);
  return decodeWebText(await readAll(content, true));
}
