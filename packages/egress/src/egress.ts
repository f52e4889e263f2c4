import { MiB } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import { LRUCache } from "lru-cache";
import { EgressBudgets, type EgressUsage } from "./budgets.ts";
import { Dialer, targetOf } from "./dialer.ts";
import { HttpClient } from "./http-client.ts";
import { NameResolver } from "./name-resolver.ts";
import { EgressPolicy } from "./policy.ts";
import { type SharedEgress, TenantEgress } from "./tenant-egress.ts";
import { type ProxySettings, UpstreamProxies } from "./upstream-proxy.ts";

export type EgressSettings = ProxySettings &
  Pick<Settings, Extract<keyof Settings, `EGRESS_${string}` | `IVM_MAX_FETCH_${string}`>>;

export interface EgressObserver {
  egressDenied?(): void;
  /** A tenant had no room in `EGRESS_MEMORY_MB`. */
  egressMemoryRefused?(): void;
  /** Called once, with a way to read what is held at any moment. */
  watchEgress?(usage: () => EgressUsage, settings: EgressSettings): void;
}

/** One worker's way out: its allowlist, budgets, name lookups and open connections. */
export class Egress {
  readonly settings: EgressSettings;
  readonly budgets: EgressBudgets;
  readonly #policy: EgressPolicy;
  readonly #proxies: UpstreamProxies;
  readonly #shared: SharedEgress;
  /** Many runs have the same `limits.egress`. Sizes are in entries. */
  readonly #plans = new LRUCache<string, EgressPolicy>({ maxSize: 20_000 });
  /** Loaded on first use, as undici takes longer to load than most functions take to run. */
  #httpClient: Promise<HttpClient> | undefined;

  /** Throws a `StartError` for settings that cannot work. */
  constructor(settings: EgressSettings, observer: EgressObserver = {}, names = new NameResolver()) {
    this.settings = settings;
    this.#policy = new EgressPolicy(settings.EGRESS_ALLOWLIST);
    this.#proxies = new UpstreamProxies(settings);
    this.budgets = new EgressBudgets(settings.EGRESS_CONNECTIONS, settings.EGRESS_MEMORY_MB * MiB, () =>
      observer.egressMemoryRefused?.(),
    );
    this.#shared = {
      budgets: this.budgets,
      dialer: new Dialer(names, this.#proxies, () => observer.egressDenied?.()),
      httpClient: () => (this.#httpClient ??= import("undici").then((undici) => new HttpClient(undici))),
    };
    observer.watchEgress?.(() => this.budgets.usage, settings);
  }

  /** A tenant's way out. With `entries`, which are a request's `limits.egress`, a connection must pass both lists. */
  narrowed(tenant: string, entries: readonly string[] | undefined): TenantEgress {
    return new TenantEgress(tenant, entries ? [this.#policy, this.#plan(entries)] : [this.#policy], this.#shared);
  }

  /** A package installer's way out, which leads to these hosts whatever EGRESS_ALLOWLIST says. */
  forInstall(tenant: string, hosts: readonly string[]): TenantEgress {
    return new TenantEgress(tenant, [new EgressPolicy(hosts.join(), "SANDBOX_REGISTRY_HOSTS")], this.#shared);
  }

  /** The operator's proxy for a request that the worker makes on its own account, as to E2B. */
  proxyFor(url: string): string | undefined {
    const { host, port, isPlain } = targetOf(new URL(url));
    return this.#proxies.choose(host, port, isPlain)?.href;
  }

  async close(): Promise<void> {
    (await this.#httpClient)?.close();
  }

  #plan(entries: readonly string[]): EgressPolicy {
    const key = JSON.stringify(entries);
    const policy = this.#plans.get(key) ?? new EgressPolicy(entries, "limits.egress");
    this.#plans.set(key, policy, { size: entries.length + 1 });
    return policy;
  }
}
