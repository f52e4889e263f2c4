import { once } from "node:events";
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { addAbortSignal, type Duplex, pipeline } from "node:stream";
import { parseUrl } from "@fnq/engine";
import { secured, type Target, targetOf } from "./dialer.ts";
import { EgressDenied } from "./policy.ts";
import type { TenantEgress } from "./tenant-egress.ts";

const AUTHORITY = /^(.+):(\d{1,5})$/;
const HOP_HEADERS = /^(?:connection|keep-alive|proxy-.*|upgrade)$/i;

/** Clients show the reason phrase and little else, so it carries the cause. */
function refusal(error: unknown): { status: number; reason: string } {
  const { message, code } = error as NodeJS.ErrnoException;
  const reason = (message || String(code)).replaceAll(/[^ -~]/g, "?").slice(0, 500);
  return { status: error instanceof EgressDenied ? 403 : 502, reason };
}

function endToEnd(rawHeaders: string[]): [string, string][] {
  return rawHeaders.flatMap((name, at) => (at % 2 || HOP_HEADERS.test(name) ? [] : [[name, rawHeaders[at + 1] ?? ""]]));
}

/** The HTTP proxy for a sandbox's clients that read `http_proxy`. It follows no redirect, so each is judged anew. */
export class EgressProxy {
  readonly #egress: Pick<TenantEgress, "connect">;
  readonly #server: Server;

  constructor(egress: Pick<TenantEgress, "connect">) {
    this.#egress = egress;
    // A run's own timeout is the only one.
    this.#server = createServer({ requestTimeout: 0 }, (incoming, response) => {
      this.#forward(incoming, response).catch((error: unknown) => {
        if (response.headersSent) return void response.destroy();
        const { status, reason } = refusal(error);
        response.writeHead(status, reason, { "content-type": "text/plain", connection: "close" }).end(reason);
      });
    });
    this.#server.on("connect", ({ url = "" }, client, head) => {
      this.#tunnel(url, client, head).catch((error: unknown) => {
        const { status, reason } = refusal(error);
        client.resume().end(`HTTP/1.1 ${status} ${reason}\r\nconnection: close\r\n\r\n`);
      });
    });
  }

  /** Serves one connection of a guest's, until either side closes it. */
  accept(client: Duplex): void {
    this.#server.emit(
      "connection",
      client.on("error", () => {}),
    );
  }

  /** A connection to an address that the policy allows, which lasts no longer than the client's. */
  async #connect({ host, port, isPlain }: Target, client: Duplex | ServerResponse): Promise<Socket> {
    const gone = new AbortController();
    if (client.destroyed) gone.abort();
    else client.once("close", () => gone.abort());
    return addAbortSignal(gone.signal, await this.#egress.connect(host, port, gone.signal, isPlain));
  }

  async #tunnel(authority: string, client: Duplex, head: Buffer): Promise<void> {
    const [, host, port] = AUTHORITY.exec(authority) ?? [];
    const hostname = host && parseUrl(`http://${host}`)?.hostname;
    if (!hostname) throw new EgressDenied("CONNECT needs a host and a port.");
    const upstream = await this.#connect({ host: hostname, port: Number(port), isPlain: port === "80" }, client);
    client.write("HTTP/1.1 200 Connection established\r\n\r\n");
    upstream.write(head);
    pipeline(client, upstream, () => {});
    pipeline(upstream, client, () => {});
  }

  async #forward(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = parseUrl(incoming.url ?? "");
    // Some clients, such as axios, leave TLS to their proxy.
    if (url?.protocol !== "https:" && url?.protocol !== "http:")
      throw new EgressDenied("The proxy takes an absolute URL, or CONNECT.");
    const target = targetOf(url);
    const socket = await this.#connect(target, response);
    const upstream = target.isPlain ? socket : secured(socket, target.host);
    const headers = endToEnd(incoming.rawHeaders).filter(([name]) => name.toLowerCase() !== "host");
    const outgoing = request({
      createConnection: () => upstream,
      method: incoming.method,
      path: url.pathname + url.search,
      headers: ["Host", url.host, ...headers.flat(), "Connection", "close"],
    });
    incoming.pipe(outgoing.on("error", () => {}));
    const [answer] = (await once(outgoing, "response")) as [IncomingMessage];
    response.writeHead(answer.statusCode ?? 502, answer.statusMessage, endToEnd(answer.rawHeaders).flat());
    pipeline(answer, response, () => {});
  }
}
