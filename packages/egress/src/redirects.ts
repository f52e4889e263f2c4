import { type FetchRequest, parseUrl } from "@fnq/engine";
import type { Response } from "undici";
import type { TenantEgress } from "./tenant-egress.ts";

const MAX_REDIRECTS = 20;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** Names of headers and fields that suggest a credential. */
export const CREDENTIAL_NAME = /auth|cookie|key|token|secret|password|signature|session/i;

export type IsCredential = (name: string, value: string) => boolean;

export const urlTooLong = (maxLength: number): RangeError =>
  new RangeError(`The URL is longer than ${maxLength} characters (IVM_MAX_FETCH_URL_LENGTH).`);

function checkedUrl(text: string, base: URL | undefined, maxLength: number): URL {
  const url = text.length > maxLength ? undefined : parseUrl(text, base?.href);
  if (url === null) throw new TypeError(base ? "The redirect's location is not a URL." : `Invalid URL: ${text}`);
  if (!url || url.href.length > maxLength) throw urlTooLong(maxLength);
  if (url.protocol !== "http:" && url.protocol !== "https:")
    throw new TypeError(`Only http and https can be fetched, not ${url.protocol}`);
  if (url.username || url.password) throw new TypeError("A URL cannot hold credentials. Use an Authorization header.");
  return url;
}

function headersToSend({ headers }: FetchRequest): [string, string][] {
  // Authors often count characters. The client counts the bytes itself, and would hang on a length that is too short.
  const kept = headers.filter(([name]) => name.toLowerCase() !== "content-length");
  // Brotli and Zstandard are not asked for, as a decoder for them counts for megabytes of the tenant's memory.
  const isChosen = kept.some(([name]) => /^(?:accept-encoding|range)$/i.test(name));
  return isChosen ? kept : [...kept, ["accept-encoding", "gzip, deflate"]];
}

/** Makes a request and follows its redirects, each under the same limits as the first. */
export async function follow(
  egress: TenantEgress,
  request: FetchRequest,
  {
    maxUrlLength: maxLength,
    isCredential,
    signal,
  }: { maxUrlLength: number; isCredential: IsCredential; signal: AbortSignal },
): Promise<{ response: Response; redirected: boolean }> {
  let url = checkedUrl(request.url, undefined, maxLength);
  let { method, body } = request;
  let headers = headersToSend(request);
  if (body !== undefined && (method === "GET" || method === "HEAD"))
    throw new TypeError(`A ${method} request cannot have a body.`);

  for (let redirects = 0; ; redirects++) {
    const response = await egress.send(url, { method, headers, body, signal });
    const location = REDIRECTS.has(response.status) ? response.headers.get("location") : null;
    if (location === null || request.redirect === "manual") return { response, redirected: redirects > 0 };

    response.body?.cancel().catch(() => {});
    if (request.redirect === "error") throw new TypeError('fetch failed: it was redirected, and redirect is "error".');
    if (redirects === MAX_REDIRECTS)
      throw new TypeError(`fetch failed: it was redirected more than ${MAX_REDIRECTS} times.`);

    // Header values arrive as Latin-1, and servers send UTF-8.
    const next = checkedUrl(Buffer.from(location, "latin1").toString(), url, maxLength);
    if (next.origin !== url.origin)
      headers = headers.filter(([name, value]) => !CREDENTIAL_NAME.test(name) && !isCredential(name, value));
    if (response.status === 303 ? method !== "HEAD" : response.status < 303 && method === "POST") {
      method = "GET";
      body = undefined;
      headers = headers.filter(([name]) => !/^content-/i.test(name));
    }
    url = next;
  }
}
