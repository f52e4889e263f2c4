import type { LookupAddress } from "node:dns";
import type { LookupFunction } from "node:net";
import type { Settings } from "@fnq/settings";
import type { Agent, RequestInit, Response } from "undici";
import { EgressDenied, EgressPolicy } from "./policy.ts";
import { TenantEgress } from "./tenant-egress.ts";

export type EgressSettings = Pick<
  Settings,
  "EGRESS_ALLOWLIST" | "IVM_MAX_FETCH_URL_LENGTH" | "IVM_MAX_FETCH_RESPONSE_CHARS" | "IVM_MAX_FETCH_RESPONSE_BYTES"
>;

export interface EgressObserver {
  egressDenied?(): void;
}

/** One worker's way out. The policy is applied to each connection as it is made, to the address that is used. */
export class Egress {
  readonly settings: EgressSettings;
  readonly policy: EgressPolicy;
  readonly #observer: EgressObserver;
  /** Loaded on first use, as it takes longer to load than most functions take to run. */
  #client: Promise<{ undici: typeof import("undici"); agent: Agent }> | undefined;

  constructor(settings: EgressSettings, observer: EgressObserver = {}) {
    this.settings = settings;
    this.policy = new EgressPolicy(settings.EGRESS_ALLOWLIST);
    this.#observer = observer;
  }

  /** A tenant's way out. With `entries`, which are a request's `limits.egress`, a connection must pass both lists. */
  narrowed(tenant: string, entries: readonly string[] | undefined): TenantEgress {
    const policies = entries ? [this.policy, new EgressPolicy(entries, "limits.egress")] : [this.policy];
    return new TenantEgress(tenant, policies, this.#observer);
  }

  /** A package installer's way out, which leads to these hosts whatever EGRESS_ALLOWLIST says. */
  forInstall(tenant: string, hosts: readonly string[]): TenantEgress {
    return new TenantEgress(tenant, [new EgressPolicy(hosts, "SANDBOX_REGISTRY_HOSTS")], this.#observer);
  }

  resolve(hostname: string, port: number): Promise<[LookupAddress, ...LookupAddress[]]> {
    return this.narrowed("", undefined).resolve(hostname, port);
  }

  /** One request, with no redirect followed. */
  async send(url: URL, init: RequestInit): Promise<Response> {
    const { undici, agent } = await (this.#client ??= this.#createClient());
    try {
      return await undici.fetch(url, { ...init, dispatcher: agent, redirect: "manual" });
    } catch (error) {
      const { cause } = error as Error;
      if (!(cause instanceof Error)) throw error;
      if (cause instanceof EgressDenied) throw cause;
      const { code } = cause as NodeJS.ErrnoException;
      throw Object.assign(new TypeError(`fetch failed: ${cause.message || code}`), { code });
    }
  }

  async close(): Promise<void> {
    await (await this.#client)?.agent.destroy();
  }

  async #createClient(): Promise<{ undici: typeof import("undici"); agent: Agent }> {
    const undici = await import("undici");
    const agent = new undici.Agent({
      // A run's own timeout is the only one.
      headersTimeout: 0,
      bodyTimeout: 0,
      // One run's request could otherwise reset a connection that others are using.
      allowH2: false,
      connect: (target, done) => {
        const port = Number(target.port) || (target.protocol === "https:" ? 443 : 80);
        this.resolve(target.hostname, port)
          .then((addresses) => {
            const pinned: LookupFunction = (_, { all }, found) =>
              all ? found(null, addresses) : found(null, addresses[0].address, addresses[0].family);
            undici.buildConnector({ lookup: pinned, allowH2: false })(target, done);
          })
          .catch((error: Error) => done(error, null));
      },
    });
    return { undici, agent };
  }
}
