// Converting a host name to ASCII takes time that grows with the square of its length, on a thread that
// all tenants share. DNS allows 253 characters; this leaves room for percent-encoding.
const MAX_HOST = 1024;
const AUTHORITY = /^(?:blob:(?:%20| )*)?(?:(?:https?|wss?|ftp|file):[/\\]*|[/\\]{2,})([^/\\?#]*)/i;

export function isOverlongHost(host: unknown): boolean {
  return String(host).length > MAX_HOST;
}

export function hasOverlongHost(url: string | undefined): boolean {
  if (url === undefined || !isOverlongHost(url)) return false;
  // The parser skips these characters.
  const start = url.search(/[!-\uffff]/);
  const authority = AUTHORITY.exec(url.slice(start).replace(/[\t\n\r]/g, ""))?.[1] ?? "";
  return isOverlongHost(authority.slice(authority.lastIndexOf("@") + 1));
}

/** `URL.parse` for text that a function chose. */
export function parseUrl(input: string, base?: string): URL | null {
  return hasOverlongHost(input) || hasOverlongHost(base) ? null : URL.parse(input, base);
}
