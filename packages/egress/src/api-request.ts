import { type ApiDefinition, type ApiCall, type FetchRequest, parseUrl } from "@fnq/engine";
import { urlTooLong } from "./redirects.ts";

const PLACEHOLDER = /\{([\w.-]+)\}/g;

const listed = (names: string[]): string => names.join(", ") || "none";

function fillPlaceholders({ name, path }: ApiCall, template: string): string {
  const values = new Map(path);
  return template.replace(PLACEHOLDER, (placeholder, key: string, offset: number) => {
    const value = values.get(key);
    if (value === undefined) {
      const needed = listed(Array.from(template.matchAll(PLACEHOLDER), ([, each = ""]) => each));
      throw new TypeError(`The API "${name}" needs a value for ${placeholder}. Give these in path: ${needed}.`);
    }
    // No encoding keeps these from changing which resource the URL names.
    if (/^\.{0,2}$/.test(value) && !template.slice(0, offset).includes("?"))
      throw new TypeError(`The API "${name}" cannot take "${value}" for ${placeholder}.`);
    return encodeURIComponent(value.toWellFormed());
  });
}

/** The request that a call to `apis.execute` stands for. */
export function apiRequest(apis: Record<string, ApiDefinition>, call: ApiCall, maxUrlLength: number): FetchRequest {
  const api = Object.hasOwn(apis, call.name) ? apis[call.name] : undefined;
  if (!api) throw new TypeError(`There is no API named "${call.name}". Known APIs: ${listed(Object.keys(apis))}.`);

  const filled = fillPlaceholders(call, api.url);
  if (filled.length > maxUrlLength) throw urlTooLong(maxUrlLength);
  const url = parseUrl(filled);
  if (!url) throw new TypeError(`The URL of the API "${call.name}" is not valid with these values in path.`);
  // The platform's own query stays as it is, and cannot be overridden by repeating a name.
  const fixed = call.query.find(([key]) => url.searchParams.has(key));
  if (fixed) throw new TypeError(`The API "${call.name}" sets the query parameter "${fixed[0]}" itself.`);
  if (call.query.length > 0) url.search += `${url.search && "&"}${new URLSearchParams(call.query).toString()}`;

  const headers = Object.entries(api.headers ?? {});
  if (call.body && !headers.some(([name]) => name.toLowerCase() === "content-type"))
    headers.push(["content-type", call.body.type]);
  const method = (api.method ?? (call.body ? "POST" : "GET")).toUpperCase();
  return { url: url.href, method, headers, body: call.body?.content, redirect: "follow" };
}
