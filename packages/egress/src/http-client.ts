import type { Duplex } from "node:stream";
import type { FetchRequest } from "@fnq/engine";
import type * as Undici from "undici";

/** Connections that wait to be used again, over all tenants. Past this, the one idle for longest is closed. */
const MAX_IDLE = 512;
const LONGEST_IDLE_MS = 30_000;

export type HttpRequest = Pick<FetchRequest, "method" | "headers" | "body"> & { signal: AbortSignal };

/** Opens a connection to the request's origin, with TLS if it needs it. */
type Open = () => Promise<Duplex>;

interface Connection {
  key: string;
  /** Holds one socket, and opens another if the server has closed it. */
  client: Undici.Client;
  /** That of the request that has the connection now. Absent while it is idle. */
  open: Open | undefined;
}

/**
 * Makes HTTP requests, and keeps their connections for later ones.
 *
 * The policies are applied when a connection is opened, so a run that reused any connection to its origin could pass
 * a narrower list than its own. Each therefore belongs to a *pool*, which names the tenant and its lists. undici's
 * own agent would need a copy for each pool, and has no bound on idle sockets over all of them.
 */
export class HttpClient {
  readonly #undici: typeof Undici;
  readonly #all = new Set<Connection>();
  /** Oldest first. */
  readonly #idle: Connection[] = [];

  constructor(undici: typeof Undici) {
    this.#undici = undici;
  }

  /** One request, with no redirect followed. */
  async send(pool: string, url: URL, { body, ...init }: HttpRequest, open: Open): Promise<Undici.Response> {
    // `fetch` would copy a body three times, so it is added afterwards, and its length with it.
    const dispatch: Undici.Dispatcher["dispatch"] = (options, handler) => {
      const { client } = this.#lease(`${url.origin} ${pool}`, url.origin, open);
      const given = Object.entries(options.headers as Record<string, string>);
      const headers = given.filter(([name]) => name.toLowerCase() !== "content-length").flat();
      return client.dispatch({ ...options, headers, body }, handler);
    };
    try {
      const dispatcher = { dispatch } as Undici.Dispatcher;
      return await this.#undici.fetch(url, { ...init, dispatcher, redirect: "manual" });
    } catch (error) {
      const { cause } = error as Error;
      if (!(cause instanceof Error)) throw error;
      const { code } = cause as NodeJS.ErrnoException;
      throw Object.assign(new TypeError(`fetch failed: ${cause.message || code}`), { code });
    }
  }

  close(): void {
    for (const connection of this.#all) this.#discard(connection);
  }

  #lease(key: string, origin: string, open: Open): Connection {
    const at = this.#idle.findLastIndex((idle) => idle.key === key);
    const [connection = this.#create(key, origin)] = at === -1 ? [] : this.#idle.splice(at, 1);
    connection.open = open;
    // A request that undici finds invalid is never queued, so no event will say that it is over.
    queueMicrotask(() => connection.open === open && connection.client.stats.size === 0 && this.#release(connection));
    return connection;
  }

  #create(key: string, origin: string): Connection {
    const client = new this.#undici.Client(origin, {
      // A run's own timeout is the only one.
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveMaxTimeout: LONGEST_IDLE_MS,
      allowH2: false,
      connect: (_target, done) => {
        (connection.open?.() ?? Promise.reject(new Error("the connection is not in use"))).then(
          (socket) => done(null, socket as Parameters<typeof done>[1] & {}),
          (error: Error) => done(error, null),
        );
      },
    });
    const connection: Connection = { key, client, open: undefined };
    client.on("drain", () => client.stats.size === 0 && this.#release(connection));
    client.on("disconnect", () => connection.open ?? this.#discard(connection));
    this.#all.add(connection);
    return connection;
  }

  #release(connection: Connection): void {
    if (!connection.open) return;
    connection.open = undefined;
    if (!connection.client.stats.connected) return this.#discard(connection);
    if (this.#idle.push(connection) > MAX_IDLE) this.#discard(this.#idle[0]!);
  }

  #discard(connection: Connection): void {
    const at = this.#idle.indexOf(connection);
    if (at !== -1) this.#idle.splice(at, 1);
    if (this.#all.delete(connection)) void connection.client.destroy();
  }
}
