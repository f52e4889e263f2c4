import { parseUrl } from "@fnq/engine";
import type { CallRecord } from "@fnq/protocol";
import type { Secrets } from "./secrets/secrets.ts";

const LISTED_CALLS = 100;
/** Far more than a name or an origin can have. */
const KEPT_CHARS = 2000;

interface Entry {
  kind: CallRecord["kind"];
  /** For a fetch, the start of its URL. */
  target: string;
  startedAt: number;
  endedAt?: number;
  ok: boolean;
}

/** Parsing puts a host in lower case, where a secret would no longer be found. So it gets its own spelling back. */
function originAsWritten(text: string): string {
  const url = parseUrl(text);
  if (!url) return "(invalid)";
  if (url.origin === "null") return url.protocol;
  const at = text.search(new RegExp(RegExp.escape(url.host), "i"));
  return at === -1 ? url.origin : `${url.protocol}//${text.slice(at, at + url.host.length)}`;
}

/** Counts one attempt's fetches, API calls and tool calls against `limits.calls`, and lists the first of them. */
export class CallLog {
  readonly #limit: number;
  readonly #entries: Entry[] = [];
  #count = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Throws at the limit. What it returns is to be told how the call went. */
  begin(kind: CallRecord["kind"], target: string): (ok: boolean) => void {
    if (this.#count >= this.#limit)
      throw new RangeError(`This run has made all of its ${this.#limit} calls (limits.calls).`);
    if (++this.#count > LISTED_CALLS) return () => {};
    // A slice would keep all of a long string alive.
    const kept = target.length > KEPT_CHARS ? Buffer.from(target.slice(0, KEPT_CHARS)).toString() : String(target);
    const entry: Entry = { kind, target: kept, startedAt: performance.now(), ok: false };
    this.#entries.push(entry);
    return (ok) => void Object.assign(entry, { ok, endedAt: performance.now() });
  }

  /** Absent when there were none. A call that has no answer yet is not `ok`, and has lasted until now. */
  async list(secrets: Secrets): Promise<CallRecord[] | undefined> {
    if (this.#entries.length === 0) return undefined;
    const now = performance.now();
    const calls = this.#entries.map(({ kind, target, ok, startedAt, endedAt = now }) => ({
      kind,
      name: kind === "fetch" ? originAsWritten(target) : target,
      ok,
      ms: Math.round((endedAt - startedAt) * 1000) / 1000,
    }));
    const masked = await secrets.maskAll(calls.map(({ name }) => ({ text: name })));
    return calls.map((call, index) => {
      const name = masked[index] ?? "";
      return { ...call, name: call.kind === "fetch" ? name.toLowerCase() : name };
    });
  }
}
