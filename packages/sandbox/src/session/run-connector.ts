import type { Socket } from "node:net";
import { EgressDenied, type TenantEgress } from "@fnq/egress";
import { EgressProxy } from "@fnq/egress/proxy";
import type { RunError } from "@fnq/protocol";
import { CALLS_MARK } from "../call-frames.ts";
import { type CallHost, CallServer } from "./call-server.ts";
import { type RelayedConnection, FLUSH_MS } from "./connections.ts";

const ABOUT_A_CONNECTION = /connect|ECONN|EHOST|ENETUNREACH|socket|route to host|broken pipe|timed out/i;

export type RunEgress = Pick<TenantEgress, "connect">;

/** Makes one run's connections, under that run's own policy. The router says which run a connection is from. */
export class RunConnector {
  readonly #egress: RunEgress;
  readonly #calls: CallServer | undefined;
  #proxy: EgressProxy | undefined;
  #lastFailure: string | undefined;

  constructor(egress: RunEgress, calls: CallHost | undefined) {
    this.#egress = egress;
    this.#calls = calls && new CallServer(calls);
  }

  /** The run will name the host in the stream itself, as it does to any HTTP proxy. Its guest's calls come this way too. */
  toProxy(connection: RelayedConnection): void {
    const calls = this.#calls;
    if (!calls) return this.#asHttp(connection);
    connection.once("data", (first: Buffer) => {
      const isForCalls = first[0] === CALLS_MARK;
      connection.pause().unshift(first.subarray(isForCalls ? 1 : 0));
      if (isForCalls) calls.accept(connection);
      else this.#asHttp(connection.resume());
    });
  }

  /** The run has its verdict. Its requests may linger, but it makes no more calls. */
  endCalls(): void {
    this.#calls?.close();
  }

  async toHost(connection: RelayedConnection, host: string, port: number): Promise<void> {
    const closed = new AbortController();
    connection.once("close", () => closed.abort());
    try {
      const socket = await this.#connect(host, port, closed.signal);
      if (connection.destroyed) return void socket.destroy();
      connection.tell(`connected ${connection.id}\n`);
      connection.once("close", () => socket.setTimeout(FLUSH_MS, () => socket.destroy()).destroySoon());
      socket.once("close", () => socket.readableEnded || connection.destroy());
      connection.pipe(socket).pipe(connection);
    } catch (error) {
      if (!connection.destroyed) this.#refuse(connection, host, port, error as NodeJS.ErrnoException);
    }
  }

  /** A failed `connect` can give a program only a number, so the reason is added to an error that comes of one. */
  explain(error: RunError): RunError {
    const reason = this.#lastFailure;
    if (!reason || error.code !== "runtime_error" || error.message.includes(reason)) return error;
    if (!ABOUT_A_CONNECTION.test(`${error.name} ${error.message}`)) return error;
    return { ...error, message: `${error.message}\nThe last connection that failed: ${reason}` };
  }

  #asHttp(connection: RelayedConnection): void {
    (this.#proxy ??= new EgressProxy(this.#egress)).accept(connection);
  }

  async #connect(host: string, port: number, signal: AbortSignal): Promise<Socket> {
    try {
      return await this.#egress.connect(host, port, signal);
    } catch (error) {
      if (host !== "127.0.0.1" || !(error instanceof EgressDenied)) throw error;
      // The sandbox resolves this one name by itself, and the allowlist may have the name and not the address.
      return this.#egress.connect("localhost", port, signal).catch((again: unknown) => {
        throw again instanceof EgressDenied ? error : again;
      });
    }
  }

  #refuse(connection: RelayedConnection, host: string, port: number, error: NodeJS.ErrnoException): void {
    const { code = "EHOSTUNREACH" } = error;
    const message = (this.#lastFailure = error.message || `connect ${code} ${host}:${port}`);
    const errno = error instanceof EgressDenied ? "ECONNREFUSED" : code;
    connection.refuse({ host, port, errno, code, message });
  }
}
