// The client half of Node's `http` and `https`, for packages that make requests with them. Each request is one `fetch`,
// so it has the same policy and limits. It is sent whole when it ends, and there is no socket behind it.
import type { Readable } from "node:stream";
import { invokeCallback } from "../isolate/host.ts";
import { Buffer } from "../node/buffer.ts";
import { EventEmitter } from "../node/events.ts";
import { stream } from "../node/stream.ts";
import { AbortController } from "../web/abort.ts";
import { fetch, type Response } from "../web/fetch.ts";
import { clearTimeout, setTimeout } from "../web/timers.ts";

type HeaderValue = string | number | string[];
type Callback = (error?: Error | null) => void;

interface Options {
  protocol?: string;
  host?: string;
  hostname?: string;
  port?: string | number;
  path?: string;
  method?: string;
  auth?: string;
  headers?: Record<string, HeaderValue>;
  timeout?: number;
  signal?: AbortSignal;
  agent?: { options?: object; proxy?: unknown };
}

/** Options that only a real socket could honour. */
const SOCKET_OPTIONS = ["socketPath", "createConnection", "localAddress", "proxy", "ca", "cert", "key", "pfx"];
/** `fetch` sets these itself. */
const TRANSPORT_HEADERS = new Set(["connection", "content-length", "host", "keep-alive", "transfer-encoding"]);

function urlOf({ protocol, host, hostname, port, path }: Options): string {
  const name = hostname ?? host?.replace(/:\d+$/, "") ?? "localhost";
  const bracketed = name.includes(":") && !name.startsWith("[") ? `[${name}]` : name;
  return `${protocol}//${bracketed}${port ? `:${port}` : ""}${path ?? "/"}`;
}

function optionsOf({ protocol, hostname, port, pathname, search, username, password }: URL): Options {
  const auth = username || password ? decodeURIComponent(`${username}:${password}`) : undefined;
  return { protocol, hostname, port, path: pathname + search, auth };
}

function incomingMessage(response: Response): Readable {
  const headers: Record<string, string | string[]> = Object.fromEntries(response.headers);
  if (headers["set-cookie"]) headers["set-cookie"] = response.headers.getSetCookie();
  // `fetch` has decompressed the body.
  if (headers["content-encoding"]) for (const name of ["content-encoding", "content-length"]) delete headers[name];
  const body = response.body ? stream.Readable.fromWeb(response.body as never) : stream.Readable.from([]);
  const message = Object.assign(body, {
    statusCode: response.status,
    statusMessage: response.statusText,
    httpVersion: "1.1",
    headers,
    rawHeaders: [...response.headers].filter(([name]) => name in headers).flat(),
    complete: false,
    setTimeout: () => message,
  });
  return message.once("end", () => (message.complete = true));
}

class ClientRequest extends stream.Writable {
  readonly method: string;
  readonly path: string;
  res: Readable | undefined;
  readonly #url: string;
  readonly #headers = new Map<string, HeaderValue>();
  readonly #body: Buffer[] = [];
  readonly #control = new AbortController();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(options: Options) {
    super({ autoDestroy: false, signal: options.signal });
    this.method = options.method?.toUpperCase() ?? "GET";
    this.path = options.path ?? "/";
    this.#url = urlOf(options);
    if (options.auth) this.setHeader("authorization", `Basic ${Buffer.from(options.auth).toString("base64")}`);
    for (const [name, value] of Object.entries(options.headers ?? {})) this.setHeader(name, value);
    if (options.timeout) this.setTimeout(options.timeout);
    // Some packages write only once they have been given a socket that is connected.
    void Promise.resolve().then(() => this.emit("socket", Object.assign(new EventEmitter(), socketFor(this))));
  }

  setHeader(name: string, value: HeaderValue): this {
    this.#headers.set(name.toLowerCase(), value);
    return this;
  }

  getHeader(name: string): HeaderValue | undefined {
    return this.#headers.get(name.toLowerCase());
  }

  getHeaders(): Record<string, HeaderValue> {
    return Object.fromEntries(this.#headers);
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  /** It counts until the response begins. */
  setTimeout(ms: number, callback?: Callback): this {
    clearTimeout(this.#timer);
    if (callback) this.once("timeout", callback);
    if (ms > 0) this.#timer = setTimeout(() => this.emit("timeout"), ms).unref();
    return this;
  }

  setNoDelay(): void {}

  abort(): void {
    this.emit("abort");
    this.destroy();
  }

  override _write(chunk: Buffer, _encoding: string, done: Callback): void {
    this.#body.push(chunk);
    done();
  }

  override _final(done: Callback): void {
    done();
    void this.#send().then(
      (response) => this.#receive(response),
      (error: Error) => this.destroy(error),
    );
  }

  override _destroy(error: Error | null, done: Callback): void {
    clearTimeout(this.#timer);
    this.#control.abort();
    done(error);
  }

  #send(): Promise<Response> {
    const headers = [...this.#headers]
      .filter(([name]) => !TRANSPORT_HEADERS.has(name))
      .flatMap(([name, value]) => [value].flat().map((each) => [name, String(each)]));
    const body = this.#body.length > 0 ? Buffer.concat(this.#body.splice(0)) : undefined;
    return fetch(this.#url, { method: this.method, headers, body, redirect: "manual", signal: this.#control.signal });
  }

  #receive(response: Response): void {
    clearTimeout(this.#timer);
    const message = incomingMessage(response).once("close", () => this.destroy());
    this.res = Object.assign(message, { req: this });
    invokeCallback(() => this.emit("response", message) || message.resume());
  }
}

const socketFor = (request: ClientRequest): object => ({
  connecting: false,
  setTimeout: (ms: number) => request.setTimeout(ms),
  setKeepAlive(): void {},
  setNoDelay(): void {},
  destroy: (error?: Error) => request.destroy(error),
});

/** Connections are the worker's to keep, so an agent only holds its options. Older packages inherit from it by calling it. */
function Agent(this: { options: object }, options: object = {}): void {
  this.options = options;
}
Object.setPrototypeOf(Agent.prototype, EventEmitter.prototype);

/** `refuse` makes the error for an option that needs a socket. */
export function httpClient(protocol: "http:" | "https:", refuse: (needs: string) => Error): object {
  const request = (...args: unknown[]): ClientRequest => {
    const callback = typeof args.at(-1) === "function" ? (args.pop() as Callback) : undefined;
    const parts = args.map((part) =>
      typeof part === "string" || part instanceof URL ? optionsOf(new URL(part)) : part,
    );
    const options = Object.assign({}, ...parts) as Options;
    const given: Record<string, unknown> = { proxy: options.agent?.proxy, ...options.agent?.options, ...options };
    const lacking = SOCKET_OPTIONS.find((name) => given[name]);
    if (lacking) throw refuse(`a socket of its own, for the option "${lacking}" of a request`);
    const made = new ClientRequest({ ...options, protocol: options.protocol ?? protocol });
    return callback ? made.once("response", callback) : made;
  };
  return {
    request,
    get: (...args: unknown[]) => request(...args).end(),
    Agent,
    globalAgent: Reflect.construct(Agent, []),
    METHODS: ["DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"],
    STATUS_CODES: {},
    // `fetch` checks them when the request is sent.
    validateHeaderName(): void {},
    validateHeaderValue(): void {},
  };
}
