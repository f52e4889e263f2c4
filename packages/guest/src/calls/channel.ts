import type { ApiCall, ApiReply, BodyChunk } from "@fnq/engine";

/**
 * How `tools` and `apis` reach the worker, which differs between engines. Each request leaves when it is made, each
 * reply is delivered in a turn of its own, and a failure has the stack of the call.
 */
export interface CallChannel {
  /** The input and the result are JSON text. */
  callTool(name: string, input: string): Promise<string>;
  callApi(call: ApiCall): Promise<ApiReply>;
  /** The next chunk of an API's reply. */
  read(id: number): Promise<BodyChunk>;
}
