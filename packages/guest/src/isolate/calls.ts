// `tools` and `apis` in an isolate.
import type { Callable } from "@fnq/engine";
import { createApis } from "../calls/apis.ts";
import type { CallChannel } from "../calls/channel.ts";
import { createTools } from "../calls/tools.ts";
import { decodeText, encodeText } from "./bytes.ts";
import { requestHost } from "./host.ts";

const channel: CallChannel = {
  callTool: (name, input) => requestHost("tools.call", name, input),
  callApi: (call) => requestHost("apis.execute", call),
  read: (id) => requestHost("fetch.read", id),
};

export const isolateTools = (callable: Callable, jsonDepth: number): object =>
  createTools(channel, callable, jsonDepth);

/** `bufferPrototype` is asked for only when a reply is bytes. The agent profile's constructor would refuse a large one. */
export const isolateApis = (bufferPrototype: () => object): object =>
  createApis(channel, {
    encodeText,
    decodeText,
    toBuffer: (bytes) => Object.setPrototypeOf(bytes, bufferPrototype()) as Uint8Array,
  });
