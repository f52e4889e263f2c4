import { once } from "node:events";
import type { Socket } from "node:net";
import type { Response } from "undici";
import type { EgressBudgets } from "./budgets.ts";
import { type Dialer, ready, secured, targetOf, withoutBrackets } from "./dialer.ts";
import type { HttpClient, HttpRequest } from "./http-client.ts";
import type { EgressPolicy } from "./policy.ts";

/** What all of a worker's tenants go out through. */
export interface SharedEgress {
  budgets: EgressBudgets;
  dialer: Dialer;
  httpClient(): Promise<HttpClient>;
}

/** The way out for one tenant's run. A connection must pass every one of its policies. */
export class TenantEgress {
  readonly tenant: string;
  readonly #policies: EgressPolicy[];
  readonly #shared: SharedEgress;
  #pool: string | undefined;

  constructor(tenant: string, policies: EgressPolicy[], shared: SharedEgress) {
    this.tenant = tenant;
    this.#policies = policies;
    this.#shared = shared;
  }

  /**
   * An open TCP connection, which counts among the tenant's until it closes. `signal` gives up on opening it, and
   * `isPlain` says that it is for HTTP without TLS. Whoever uses it learns of an error by its closing.
   */
  async connect(hostname: string, port: number, signal?: AbortSignal, isPlain = port === 80): Promise<Socket> {
    const { budgets, dialer } = this.#shared;
    const release = await budgets.connection(this.tenant, signal);
    try {
      const socket = await dialer.dial(this.#policies, { host: withoutBrackets(hostname), port, isPlain }, signal);
      socket.allowHalfOpen = true;
      if (socket.closed) release();
      return socket.once("close", release);
    } catch (error) {
      release();
      throw error;
    }
  }

  /** One HTTP request, with no redirect followed. The caller holds one of the tenant's connections for it. */
  async send(url: URL, request: HttpRequest): Promise<Response> {
    this.#pool ??= JSON.stringify([this.tenant, ...this.#policies.map(({ digest }) => digest)]);
    const client = await this.#shared.httpClient();
    return client.send(this.#pool, url, request, async () => {
      const target = targetOf(url);
      const plain = await this.#shared.dialer.dial(this.#policies, target, request.signal);
      if (target.isPlain) return plain;
      const socket = secured(plain, target.host);
      return ready(socket, target, request.signal, (signal) => once(socket, "secureConnect", { signal }));
    });
  }
}
