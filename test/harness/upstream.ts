import { EventEmitter, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Cleanup } from "./processes.ts";

/** A loopback server for functions to call. It counts each path, and holds `/gate/…` until the test opens it. */
export class Upstream {
  readonly hits = new Map<string, number>();
  host = "";
  readonly #held = new Map<string, ServerResponse[]>();
  readonly #opened = new Set<string>();
  readonly #news = new EventEmitter().setMaxListeners(0);

  static async start(cleanup: Cleanup): Promise<Upstream> {
    const upstream = new Upstream();
    const server = createServer((request, response) => upstream.#serve(request.url ?? "", response));
    await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
    upstream.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    cleanup.add(() => server.close().closeAllConnections());
    return upstream;
  }

  /** A statement that calls a path. */
  call(path: string): string {
    return `await fetch("http://${this.host}${path}");`;
  }

  count(path: string): number {
    return this.hits.get(path) ?? 0;
  }

  async reached(path: string, times = 1): Promise<void> {
    while (this.count(path) < times) await once(this.#news, "hit");
  }

  /** Resolves once the callers that are held at a gate have hung up. */
  async dropped(path: string): Promise<void> {
    await Promise.all(this.#held.get(path)?.map((response) => response.closed || once(response, "close")) ?? []);
  }

  open(path: string): void {
    this.#opened.add(path);
    for (const response of this.#held.get(path)?.splice(0) ?? []) response.end("open");
  }

  #serve(path: string, response: ServerResponse): void {
    this.hits.set(path, this.count(path) + 1);
    if (path.startsWith("/gate/") && !this.#opened.has(path))
      this.#held.set(path, [...(this.#held.get(path) ?? []), response]);
    else response.end("ok");
    this.#news.emit("hit");
  }
}
