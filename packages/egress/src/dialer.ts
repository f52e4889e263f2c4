import { once } from "node:events";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, type TLSSocket } from "node:tls";
import type { NameResolver } from "./name-resolver.ts";
import { EgressDenied, type EgressPolicy } from "./policy.ts";
import { tunnel, type UpstreamProxies } from "./upstream-proxy.ts";

const CONNECT_TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 60_000;

export interface Target {
  /** A name, or an address without brackets. */
  host: string;
  port: number;
  /** It will carry HTTP without TLS, for which the operator may have another proxy. */
  isPlain: boolean;
}

export const withoutBrackets = (hostname: string): string => hostname.replace(/^\[(.*)\]$/, "$1");

export function targetOf({ hostname, port, protocol }: URL): Target {
  const isPlain = protocol === "http:";
  return { host: withoutBrackets(hostname), port: Number(port || (isPlain ? 80 : 443)), isPlain };
}

/** Starts TLS on an open socket, and checks the certificate against `host`. */
export function secured(socket: Socket, host: string): TLSSocket {
  const servername = isIP(host) ? undefined : host;
  return connectTls({ socket, host, servername, ALPNProtocols: ["http/1.1"] }).on("error", () => {});
}

/** Waits for a socket to be ready, for a limited time. It is destroyed if it does not get there. */
export async function ready(
  socket: Socket,
  { host, port }: Target,
  signal: AbortSignal | undefined,
  handshake: (signal: AbortSignal) => Promise<unknown>,
): Promise<Socket> {
  const timeout = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
  try {
    await handshake(signal ? AbortSignal.any([signal, timeout]) : timeout);
    return socket;
  } catch (error) {
    socket.destroy();
    if (timeout.aborted) throw Object.assign(new Error(`connect ETIMEDOUT ${host}:${port}`), { code: "ETIMEDOUT" });
    // When every address of a host fails, Node's error has no message of its own.
    throw error instanceof AggregateError ? error.errors[0] : error;
  }
}

/** Connects to these addresses and never to the name, which could resolve differently a second time. */
function connectTo(target: Target, addresses: string[], signal: AbortSignal | undefined): Promise<Socket> {
  const pinned = addresses.map((address) => ({ address, family: isIP(address) }));
  const lookup: LookupFunction = (_name, _options, found) => process.nextTick(found, null, pinned);
  const socket = connect({ host: target.host, port: target.port, lookup, autoSelectFamily: true, noDelay: true });
  socket.setKeepAlive(true, KEEP_ALIVE_MS).on("error", () => {});
  return ready(socket, target, signal, (limited) => once(socket, "connect", { signal: limited }));
}

/** Opens every connection that a run causes, and is the one place where the policies are applied. */
export class Dialer {
  readonly #names: NameResolver;
  readonly #proxies: UpstreamProxies;
  readonly #onDenied: () => void;

  constructor(names: NameResolver, proxies: UpstreamProxies, onDenied: () => void) {
    this.#names = names;
    this.#proxies = proxies;
    this.#onDenied = onDenied;
  }

  /** An open connection that all of `policies` allow. Whoever uses it learns of an error by its closing. */
  async dial(policies: EgressPolicy[], target: Target, signal?: AbortSignal): Promise<Socket> {
    signal?.throwIfAborted();
    const { host, port, isPlain } = target;
    const proxy = this.#proxies.choose(host, port, isPlain);
    if (!proxy) return connectTo(target, await this.#allowedAddresses(policies, target, signal), signal);

    // A proxy that is given a name picks the address itself. So it gets one only if any address would be allowed.
    const anyAddressWillDo = policies.every((policy) => policy.trusts(host, port));
    const addresses = anyAddressWillDo ? [host] : await this.#allowedAddresses(policies, target, signal);
    return this.#through(proxy, { ...target, host: addresses.find((one) => isIP(one) === 4) ?? addresses[0]! }, signal);
  }

  async #allowedAddresses(policies: EgressPolicy[], target: Target, signal?: AbortSignal): Promise<string[]> {
    const { host, port } = target;
    // A lookup is itself a way to send data out.
    const unlisted = isIP(host) ? undefined : policies.find((policy) => !policy.mayAllow(host, port));
    if (unlisted) this.#deny(unlisted, target);
    let addresses = await this.#addressesOf(host, signal);
    for (const policy of policies) {
      addresses = addresses.filter((address) => policy.allows(host, address, port));
      if (addresses.length === 0) this.#deny(policy, target);
    }
    return addresses;
  }

  async #addressesOf(host: string, signal?: AbortSignal): Promise<string[]> {
    return isIP(host) ? [host] : this.#names.lookup(host, signal);
  }

  async #through(proxy: URL, target: Target, signal?: AbortSignal): Promise<Socket> {
    const hop = targetOf(proxy);
    const plain = await this.#addressesOf(hop.host, signal)
      .then((addresses) => connectTo(hop, addresses, signal))
      .catch(({ code }: NodeJS.ErrnoException) => {
        // Node's message would read as if the run's own host had failed, and give away the proxy's address.
        throw Object.assign(new Error(`the operator's proxy could not be reached (${code})`), { code });
      });
    const socket = hop.isPlain ? plain : secured(plain, hop.host);
    return ready(socket, target, signal, (limited) => tunnel(socket, proxy, target.host, target.port, limited));
  }

  #deny({ name }: EgressPolicy, { host, port }: Target): never {
    this.#onDenied();
    const authority = `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
    throw new EgressDenied(`${authority} is not allowed by ${name}. A private address needs an entry of its own.`);
  }
}
