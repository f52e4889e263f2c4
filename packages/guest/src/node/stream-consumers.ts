import * as blob from "../web/blob.ts" with { lazy: "true" };
import { TextDecoder } from "../web/text.ts";
import { Buffer } from "./buffer.ts";

type Source = AsyncIterable<string | Uint8Array>;

async function buffer(source: Source): Promise<Buffer> {
  return Buffer.concat(await Array.fromAsync(source, (chunk) => Buffer.from(chunk as Uint8Array)));
}

const text = async (source: Source): Promise<string> => new TextDecoder().decode(await buffer(source));

export const consumers = {
  buffer,
  text,
  json: async (source: Source): Promise<unknown> => JSON.parse(await text(source)),
  arrayBuffer: async (source: Source): Promise<ArrayBuffer> => new Uint8Array(await buffer(source)).buffer,
  blob: async (source: Source): Promise<object> => new blob.Blob([await buffer(source)]),
};
