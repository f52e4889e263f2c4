import { CompressionStream, DecompressionStream } from "../web/compression.ts";
import { STREAM_CLASSES } from "../web/stream-classes.ts";
import * as streams from "../web/streams.ts";
import { TextDecoderStream, TextEncoderStream } from "../web/text-streams.ts";

export const streamWeb = {
  ...Object.fromEntries(STREAM_CLASSES.map((name) => [name, streams[name]])),
  CompressionStream,
  DecompressionStream,
  TextDecoderStream,
  TextEncoderStream,
};
