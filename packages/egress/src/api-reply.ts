import type { ApiReply, FetchHead } from "@fnq/engine";

/** A reply of one of these types is bytes even when it happens to be valid UTF-8, so that its type can be relied on. */
const BINARY_TYPE =
  /^(?:image\/(?!svg)|audio\/|video\/|font\/|\w+\/(?:x-)?(?:octet-stream|pdf|g?zip|tar|wasm|protobuf|msgpack|cbor)\b)/i;
const JSON_TYPE = /[/+]json\b/i;
const LATIN1 = /charset="?(?:iso-8859-1|latin1)\b/i;

/** What every guest needs to know of a reply's head, so that none has rules of its own for it. */
export function describeReply({ status, headers: pairs }: FetchHead): Omit<ApiReply, "id" | "first"> {
  const headers = new Map<string, string>();
  // Only `set-cookie` comes more than once. A cookie can hold a comma, so each gets a line.
  for (const [name, value] of pairs) headers.set(name, headers.has(name) ? `${headers.get(name)}\n${value}` : value);
  const type = headers.get("content-type") ?? "";
  const declaredAs = BINARY_TYPE.test(type) ? "bytes" : JSON_TYPE.test(type) ? "json" : "text";
  return { status, headers: [...headers], declaredAs, isLatin1: LATIN1.test(type) };
}
