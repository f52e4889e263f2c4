import { hash } from "node:crypto";
import type { ParsedRequest } from "@fnq/requests";

/**
 * What makes two requests the same. It is stored, once the keyring has keyed it, so a change to it is a change of
 * format. Fields that version 1 lacked count only when they are given, which lets its keys go on matching.
 */
export function fingerprint(parsed: ParsedRequest): string {
  const { spec, input, credentials, workflow, name, retrySafe, items, metadata, concurrency } = parsed;
  const { code, language, profile, timeoutMs, packages, limits, engine, tools } = spec;
  const parts = [code, language, profile, timeoutMs, packages, String(input), credentials, workflow, name, retrySafe];
  const later = JSON.stringify({ limits, metadata, concurrency, engine, tools });
  const text = JSON.stringify([...parts, items?.map((item) => String(item.input))]);
  return hash("sha256", later === "{}" ? text : text + later, "base64url");
}
