// The operator's own proxy, as HTTPS_PROXY, HTTP_PROXY and NO_PROXY describe it.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { isIP, type Socket } from "node:net";
import { unescape } from "node:querystring";
import type { Settings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";
import { EgressPolicy, isEntry } from "./policy.ts";

type ProxyName = "HTTPS_PROXY" | "HTTP_PROXY";
export type ProxySettings = Partial<Pick<Settings, ProxyName | Lowercase<ProxyName> | "NO_PROXY" | "no_proxy">>;

function parseProxy(name: ProxyName, text: string | undefined): URL | undefined {
  if (!text) return undefined;
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  // The value is left out, as it may hold a password.
  throw new StartError(`Bad setting ${name}: must be an http or https URL.`);
}

/** NO_PROXY as an allowlist. A name stands for its subdomains too. Other programs read it, so odd entries are skipped. */
function parseExceptions(entries: string[]): EgressPolicy {
  const names = entries.map((entry) => entry.replace(/^\*?\./, ""));
  return new EgressPolicy(names.flatMap((name) => [name, `*.${name}`]).filter(isEntry), "NO_PROXY");
}

/** Chooses the proxy, if any, through which a connection is made. */
export class UpstreamProxies {
  readonly #plain: URL | undefined;
  readonly #secure: URL | undefined;
  readonly #exceptions: EgressPolicy;

  /** Throws a {@link StartError} for a proxy that it cannot use. */
  constructor(settings: ProxySettings) {
    const exceptions = (settings.no_proxy ?? settings.NO_PROXY ?? "").split(/[\s,]+/);
    this.#exceptions = parseExceptions(exceptions);
    if (exceptions.includes("*")) return;
    this.#plain = parseProxy("HTTP_PROXY", settings.http_proxy ?? settings.HTTP_PROXY);
    this.#secure = parseProxy("HTTPS_PROXY", settings.https_proxy ?? settings.HTTPS_PROXY) ?? this.#plain;
  }

  /** `isPlain` is for HTTP without TLS. */
  choose(host: string, port: number, isPlain: boolean): URL | undefined {
    const proxy = isPlain ? this.#plain : this.#secure;
    return proxy && !this.#exceptions.lists(host, port) ? proxy : undefined;
  }
}

/** Asks the proxy at the other end of `socket` to carry it on to a host. */
export async function tunnel(
  socket: Socket,
  proxy: URL,
  host: string,
  port: number,
  signal: AbortSignal,
): Promise<void> {
  const authority = `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
  const headers: Record<string, string> = { host: authority, connection: "keep-alive" };
  if (proxy.username || proxy.password) {
    const credentials = Buffer.from(unescape(`${proxy.username}:${proxy.password}`));
    headers["proxy-authorization"] = `Basic ${credentials.toString("base64")}`;
  }
  const asking = request({ createConnection: () => socket, method: "CONNECT", path: authority, headers });
  asking.on("error", () => {}).end();
  const [{ statusCode = 0 }, , head] = (await once(asking, "connect", { signal })) as [IncomingMessage, Socket, Buffer];
  if (statusCode < 200 || statusCode > 299) {
    const message = `the operator's proxy answered ${statusCode} when asked for ${authority}`;
    throw Object.assign(new Error(message), { code: "PROXY_REFUSED" });
  }
  if (head.length > 0) socket.unshift(head);
}
