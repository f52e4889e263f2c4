import type { AddressInfo } from "node:net";
import { Refusal, REFUSAL_STATUS } from "@fnq/protocol";
import { StartError } from "@fnq/settings/start-error";
import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply } from "fastify";
import type { Logger } from "pino";

const RETRY_AFTER_SECONDS = 1;
/** For a request to arrive, not for its answer. */
const RECEIVE_TIMEOUT_MS = 120_000;

export const JSON_TYPE = "application/json; charset=utf-8";

export function sendJson(reply: FastifyReply, status: number, json: string | Buffer): FastifyReply {
  return reply.code(status).header("content-type", JSON_TYPE).send(json);
}

/** An HTTP server whose every refusal has the API's shape. */
export class HttpServer {
  readonly app: FastifyInstance;
  readonly #logger: Logger;

  constructor(logger: Logger) {
    this.#logger = logger;
    this.app = Fastify({
      requestTimeout: RECEIVE_TIMEOUT_MS,
      return503OnClosing: false,
      forceCloseConnections: "idle",
      routerOptions: { maxParamLength: 4096 },
      frameworkErrors: (error, _, reply) => this.#refuse(error, reply),
    });
    this.app.setErrorHandler((error: FastifyError, _, reply) => this.#refuse(error, reply));
    this.app.setNotFoundHandler(({ method, url }) => {
      throw new Refusal("not_found", `There is no route ${method} ${url.split("?")[0]?.slice(0, 200)}.`);
    });
  }

  /** Resolves to the server's URL. `setting` is named when the port cannot be had. */
  async listen(host: string, port: number, setting: string): Promise<string> {
    try {
      await this.app.listen({ host, port, backlog: 4096 });
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code === "EADDRINUSE")
        throw new StartError(`Port ${port} on ${host} is already in use. Stop what holds it, or set ${setting}.`);
      throw new StartError(`Cannot listen on ${host}:${port}; check HOST and ${setting}: ${message}`);
    }
    return `http://${host.includes(":") ? `[${host}]` : host}:${(this.app.server.address() as AddressInfo).port}`;
  }

  /** Takes no more connections, and resolves when the open requests have been answered, or soon after `hurry` does. */
  async close(hurry: Promise<unknown> = Promise.resolve()): Promise<void> {
    const { server } = this.app;
    const idle = setInterval(() => server.closeIdleConnections(), 20);
    void hurry.then(() => setTimeout(() => server.closeAllConnections(), 1000).unref());
    await this.app.close();
    clearInterval(idle);
  }

  #refuse(error: FastifyError, reply: FastifyReply): void {
    const { code, message, id } = this.#asRefusal(error);
    if (code === "queue_full" || code === "unavailable") void reply.header("retry-after", RETRY_AFTER_SECONDS);
    if (code === "unauthorized") void reply.header("www-authenticate", "Bearer");
    // Closing at once would cut off a client that is still sending, before it has read the answer.
    void reply.removeHeader("connection");
    void sendJson(reply, REFUSAL_STATUS[code], JSON.stringify({ error: { code, message, id } }));
  }

  #asRefusal(error: FastifyError): Refusal {
    if (error instanceof Refusal) return error;
    if (error.statusCode && error.statusCode < 500) return new Refusal("invalid_request", error.message);
    this.#logger.error({ err: error }, "A request failed");
    return new Refusal("unavailable", "fnq could not serve the request. Its log has the cause.");
  }
}
