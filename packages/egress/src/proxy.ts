import { once } from "node:events";
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from "node:http";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { connect as secure } from "node:tls";
import { parseUrl } from "@fnq/engine";
import { EgressDenied } from "./policy.ts";
import type { TenantEgress } from "./tenant-egress.ts";

/** Each takes two of the worker's descriptors. */
const MAX_CONNECTIONS = 512;
const AUTHORITY = /^(.+):(\d{1,5})$/;
const HOP_HEADERS = /^(?:connection|keep-alive|proxy-.*|upgrade)$/i;

const withoutBrackets = (hostname: string): string => hostname.replace(/^\[(.*)\]$/, "$1");

/** Clients show the reason phrase and little else, so it carries the cause. */
function refusal(error: unknown): { status: number; reason: string } {
  const { message, code } = error as NodeJS.ErrnoException;
  const reason = (message || String(code)).replaceAll(/[^ -~]/g, "?").slice(0, 500);
  return { status: error instanceof EgressDenied ? 403 : 502, reason };
}

function endToEnd(rawHeaders: string[]): [string, string][] {
  return rawHeaders.flatMap((name, at) => (at % 2 || HOP_HEADERS.test(name) ? [] : [[name, rawHeaders[at + 1] ?? ""]]));
}

/** An HTTP proxy on a Unix socket: the local sandbox's only way out. It follows no redirect, so each is judged anew. */
export class EgressProxy {
  readonly #egress: Pick<TenantEgress, "resolve">;
  readonly #server: Server;
  readonly #clients = new Set<Socket>();

  constructor(egress: Pick<TenantEgress, "resolve">) {
    this.#egress = egress;
    // A run's own timeout is the only one.
    this.#server = createServer({ requestTimeout: 0 }, (incoming, response) => {
      this.#forward(incoming, response).catch((error: unknown) => {
        if (response.headersSent) return void response.destroy();
        const { status, reason } = refusal(error);
        response.writeHead(status, reason, { "content-type": "text/plain", connection: "close" }).end(reason);
      });
    });
    this.#server.maxConnections = MAX_CONNECTIONS;
    this.#server.on("connection", (client) => {
      this.#clients.add(client);
      client.on("error", () => {}).once("close", () => this.#clients.delete(client));
    });
    this.#server.on("connect", ({ url = "" }, client, head) => {
      this.#tunnel(url, client, head).catch((error: unknown) => {
        const { status, reason } = refusal(error);
        client.resume().end(`HTTP/1.1 ${status} ${reason}\r\nconnection: close\r\n\r\n`);
      });
    });
  }

  async listen(path: string): Promise<void> {
    await once(this.#server.listen(path), "listening");
  }

  /** Serves one connection of a guest's. */
  accept(client: Duplex): void {
    this.#server.emit("connection", client);
  }

  close(): void {
    this.#server.close();
    for (const client of this.#clients) client.destroy();
  }

  /** A connection to an address that the policy allows, which lasts no longer than the client's. */
  async #connect(hostname: string, port: number, client: Duplex | ServerResponse): Promise<Socket> {
    const addresses = await this.#egress.resolve(hostname, port);
    if (client.destroyed) throw new Error("The client has gone.");
    const lookup: LookupFunction = (_name, _options, found) => found(null, addresses);
    const host = withoutBrackets(hostname);
    const upstream = connect({ host, port, lookup, autoSelectFamily: true, noDelay: true });
    client.once("close", () => upstream.destroy(upstream.connecting ? new Error("The client has gone.") : undefined));
    // Whoever uses it learns of an error by its closing.
    await once(
      upstream.on("error", () => {}),
      "connect",
    );
    return upstream;
  }

  async #tunnel(authority: string, client: Duplex, head: Buffer): Promise<void> {
    const [, host, port] = AUTHORITY.exec(authority) ?? [];
    const hostname = host && parseUrl(`http://${host}`)?.hostname;
    if (!hostname) throw new EgressDenied("CONNECT needs a host and a port.");
    const upstream = await this.#connect(hostname, Number(port), client);
    client.write("HTTP/1.1 200 Connection established\r\n\r\n");
    upstream.write(head);
    pipeline(client, upstream, () => {});
    pipeline(upstream, client, () => {});
  }

  async #forward(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = parseUrl(incoming.url ?? "");
    // Some clients, such as axios, leave TLS to their proxy.
    const isSecure = url?.protocol === "https:";
    if (!isSecure && url?.protocol !== "http:") throw new EgressDenied("The proxy takes an absolute URL, or CONNECT.");
    const socket = await this.#connect(url.hostname, Number(url.port || (isSecure ? 443 : 80)), response);
    const host = withoutBrackets(url.hostname);
    const upstream = isSecure ? secure({ socket, host, servername: isIP(host) ? undefined : host }) : socket;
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
