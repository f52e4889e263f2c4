import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { EgressDenied, type EgressPolicy } from "./policy.ts";

/** The way out for one tenant's run or session. A connection must pass every one of its policies. */
export class TenantEgress {
  readonly tenant: string;
  readonly #policies: EgressPolicy[];
  readonly #observer: { egressDenied?(): void };

  constructor(tenant: string, policies: EgressPolicy[], observer: { egressDenied?(): void }) {
    this.tenant = tenant;
    this.#policies = policies;
    this.#observer = observer;
  }

  /** The addresses of a host that are allowed. Connect to these, never to the name: it may resolve differently next time. */
  async resolve(hostname: string, port: number): Promise<[LookupAddress, ...LookupAddress[]]> {
    const host = hostname.replace(/^\[(.*)\]$/, "$1");
    const deny = ({ name }: EgressPolicy): never => {
      this.#observer.egressDenied?.();
      throw new EgressDenied(
        `${hostname}:${port} is not allowed by ${name}. A private address needs an entry of its own.`,
      );
    };
    if (!isIP(host)) for (const policy of this.#policies) if (!policy.mayAllow(host, port)) deny(policy);
    let found = isIP(host) ? [{ address: host, family: isIP(host) }] : await lookup(host, { all: true });
    for (const policy of this.#policies) {
      found = found.filter(({ address }) => policy.allows(host, address, port));
      if (found.length === 0) deny(policy);
    }
    return found as [LookupAddress, ...LookupAddress[]];
  }

  /** An open TCP connection. `signal` gives up on opening it. Whoever uses it learns of an error by its closing. */
  async connect(hostname: string, port: number, signal?: AbortSignal): Promise<Socket> {
    const addresses = await this.resolve(hostname, port);
    const pinned: LookupFunction = (_name, _options, found) => found(null, addresses);
    const host = hostname.replace(/^\[(.*)\]$/, "$1");
    const socket = connect({
      host,
      port,
      lookup: pinned,
      autoSelectFamily: true,
      noDelay: true,
      allowHalfOpen: true,
    }).on("error", () => {});
    try {
      await once(socket, "connect", { signal });
      return socket;
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }
}
