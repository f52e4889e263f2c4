import { type Callable, toolInputTooLargeMessage, unknownToolMessage } from "@fnq/engine";
import { parseJson } from "@fnq/json";
import { defineProperty } from "../run/primordials.ts";
import { serialize } from "../run/result.ts";
import type { CallChannel } from "./channel.ts";

// The agent profile removes this global.
const { Proxy } = globalThis;

/** `await` and `JSON.stringify` look for these on any object, and would call what they found. */
const PROBED = ["then", "toJSON"];

/**
 * The `tools` global, with a function for each of the request's tools.
 *
 * The worker checks each call too. But its refusal would race with the answers to other calls, and a repeat of the run
 * must see things in the order that the first attempt did. So what can be judged here is refused here.
 */
export function createTools(
  channel: CallChannel,
  { tools: names = [], toolBytes }: Callable,
  jsonDepth: number,
): object {
  const toolNamed = (name: string, isKnown: boolean) => async (input?: unknown) => {
    if (!isKnown) throw new TypeError(unknownToolMessage(name, names));
    const { json = "null", failure } = serialize(input, "input", { resultBytes: toolBytes, jsonDepth });
    if (failure?.code === "result_too_large") throw new RangeError(toolInputTooLargeMessage(name, toolBytes));
    if (failure) throw new TypeError(`The tool "${name}" was not called: ${failure.message}`);
    return parseJson(await channel.callTool(name, json));
  };

  const tools = {};
  for (const name of names) {
    defineProperty(tools, name, { __proto__: null, value: toolNamed(name, true), enumerable: true } as object);
  }
  // Any other name is a function too, as V8's "is not a function" would not say which tools there are.
  const get = (_: object, name: string | symbol): unknown =>
    typeof name === "string" && !(name in tools) && !PROBED.includes(name)
      ? toolNamed(name, false)
      : tools[name as keyof object];
  return new Proxy(Object.freeze(tools), { __proto__: null, get } as ProxyHandler<object>);
}
