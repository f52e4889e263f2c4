import type { ApiCall, ApiReply } from "@fnq/engine";
import { requestHost } from "../isolate/host.ts";
import { isObject } from "../run/json.ts";
import { URLSearchParams } from "../web/url.ts";

interface Options {
  path?: object;
  query?: object;
  body?: unknown;
}

/** A list repeats its name, and a missing value is left out. */
function toPairs(values: object | undefined): [string, string][] {
  return Object.entries(values ?? {}).flatMap(([name, value]) =>
    [value as unknown]
      .flat()
      .filter((item) => item !== undefined && item !== null)
      .map((item): [string, string] => [
        name,
        item instanceof Date ? item.toISOString() : isObject(item) ? JSON.stringify(item) : String(item),
      ]),
  );
}

function toBody(body: unknown): ApiCall["body"] {
  if (body === undefined) return undefined;
  if (typeof body === "string") return { text: body, type: "text/plain;charset=UTF-8" };
  if (body instanceof URLSearchParams) return { text: String(body), type: "application/x-www-form-urlencoded" };
  return { text: JSON.stringify(body), type: "application/json" };
}

function parseBody(text: string, contentType = ""): unknown {
  if (!/[/+]json\b/i.test(contentType)) return text;
  try {
    return JSON.parse(text);
  } catch {
    // An empty reply, or a proxy's error page, still has a status that the author wants to see.
    return text;
  }
}

export const apis = {
  /** The URL and the headers stay with the worker. */
  async execute(name: unknown, options: Options = {}): Promise<object> {
    const { path, query, body, ...others } = options;
    const [stranger] = Object.keys(others);
    if (stranger !== undefined)
      throw new TypeError(`apis.execute has no option "${stranger}". Allowed options: path, query, body.`);

    const call: ApiCall = { name: String(name), path: toPairs(path), query: toPairs(query), body: toBody(body) };
    const reply = await requestHost<ApiReply>("apis.execute", call);
    const headers = Object.fromEntries(reply.headers);
    const ok = reply.status >= 200 && reply.status <= 299;
    return { ok, status: reply.status, headers, body: parseBody(reply.text, headers["content-type"]) };
  },
};
