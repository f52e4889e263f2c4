// Converting a host name to ASCII takes time that grows with the square of its length, on the runner's
// main thread. DNS allows 253 characters; this leaves room for credentials too.
const MAX_AUTHORITY = 8192;
const AUTHORITY = /^(?:(?:https?|wss?|ftp|file):[/\\]*|[/\\]{2,})([^/\\?#]*)/i;

export function isOverlongHost(host: unknown): boolean {
  return String(host).length > MAX_AUTHORITY;
}

export function hasOverlongHost(url: string | undefined): boolean {
  if (url === undefined || !isOverlongHost(url)) return false;
  // The parser skips these characters.
  const start = url.search(/[!-\uffff]/);
  return isOverlongHost(AUTHORITY.exec(url.slice(start).replace(/[\t\n\r]/g, ""))?.[1]);
}
