// `dns.lookup` runs on Node's thread pool, two at a time, and cannot be cancelled. Two names whose servers never
// answer would therefore stop every tenant's lookups. A `dns.Resolver` needs no thread, but it only sends queries, so
// the rest of what the C library does is done here: the hosts file, and the search domains that Kubernetes relies on.
import { Resolver } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";

/** How long an answer is kept at most, and how long a change to the system's files may go unnoticed. */
const FRESH_MS = 10_000;
/** Some servers ignore queries for IPv6, so those get only this long once there is an IPv4 address (RFC 8305). */
const IPV6_GRACE_MS = 50;
const NO_SUCH_NAME = new Set(["ENOTFOUND", "ENODATA", "EBADNAME"]);

export interface NameSources {
  hostsFile: string;
  resolvConf: string;
  /** In place of the system's name servers. */
  servers?: string[];
}

interface SystemConfig {
  hosts: Map<string, string[]>;
  search: string[];
  /** A name with fewer dots is tried in the search domains first. */
  ndots: number;
  expiresAt: number;
}

/** The words of each line. A file that is not there is an empty one, as it is for the C library. */
function readWords(path: string): string[][] {
  try {
    const lines = readFileSync(path, "utf8").toLowerCase().split("\n");
    return lines.map((line) => line.replace(/[#;].*/s, "").match(/\S+/g) ?? []);
  } catch {
    return [];
  }
}

function readConfig({ hostsFile, resolvConf }: NameSources): SystemConfig {
  const hosts = new Map<string, string[]>();
  for (const [address = "", ...names] of readWords(hostsFile))
    if (isIP(address)) for (const name of names) hosts.set(name, [...(hosts.get(name) ?? []), address]);
  if (!hosts.has("localhost")) hosts.set("localhost", ["127.0.0.1", "::1"]);

  const lines = readWords(resolvConf);
  const search = lines.findLast(([keyword]) => keyword === "search" || keyword === "domain")?.slice(1) ?? [];
  const ndots = lines.flat().findLast((word) => /^ndots:\d+$/.test(word)) ?? "ndots:1";
  return {
    hosts,
    search: search.filter((domain) => domain !== "."),
    ndots: Number(ndots.slice("ndots:".length)),
    expiresAt: Date.now() + FRESH_MS,
  };
}

/** The names to ask for, in order. */
function candidates(name: string, { search, ndots }: SystemConfig): string[] {
  if (name.endsWith(".")) return [name];
  const searched = search.map((domain) => `${name}.${domain}`);
  return name.split(".").length > ndots ? [name, ...searched] : [...searched, name];
}

/** Finds the addresses of host names. No lookup waits for another. */
export class NameResolver {
  readonly #sources: NameSources;
  readonly #answers = new LRUCache<string, string[]>({ max: 1000 });
  #config: SystemConfig | undefined;

  constructor(sources: NameSources = { hostsFile: "/etc/hosts", resolvConf: "/etc/resolv.conf" }) {
    this.#sources = sources;
  }

  /** Gives at least one address, or fails as `dns.lookup` does. */
  async lookup(host: string, signal?: AbortSignal): Promise<string[]> {
    if (!this.#config || this.#config.expiresAt < Date.now()) this.#config = readConfig(this.#sources);
    const name = host.toLowerCase();
    const known = this.#config.hosts.get(name.replace(/\.$/, "")) ?? this.#answers.get(name);
    if (known) return known;

    // A resolver can only cancel all of its queries, so each lookup has its own.
    const resolver = new Resolver({ timeout: 2000, tries: 3 });
    if (this.#sources.servers) resolver.setServers(this.#sources.servers);
    const cancel = (): void => resolver.cancel();
    signal?.addEventListener("abort", cancel);
    try {
      return await this.#search(resolver, name, candidates(name, this.#config), signal);
    } finally {
      signal?.removeEventListener("abort", cancel);
      cancel();
    }
  }

  async #search(resolver: Resolver, name: string, names: string[], signal?: AbortSignal): Promise<string[]> {
    const failures = new Set<string>();
    const failed = ({ code = "" }: NodeJS.ErrnoException): never[] => {
      failures.add(code);
      return [];
    };
    for (const candidate of names) {
      signal?.throwIfAborted();
      const v6 = resolver.resolve6(candidate, { ttl: true }).catch(failed);
      const v4 = await resolver.resolve4(candidate, { ttl: true }).catch(failed);
      const records = [...v4, ...(await (v4.length > 0 ? Promise.race([v6, sleep(IPV6_GRACE_MS, [])]) : v6))];
      if (records.length > 0) {
        const addresses = records.map(({ address }) => address);
        const ttl = Math.min(FRESH_MS, ...records.map((record) => record.ttl * 1000));
        if (ttl > 0) this.#answers.set(name, addresses, { ttl });
        return addresses;
      }
      // Going on could give another host's address for a name that does exist.
      if (failures.has("ETIMEOUT")) break;
    }
    signal?.throwIfAborted();
    const code = failures.isSubsetOf(NO_SUCH_NAME) ? "ENOTFOUND" : "EAI_AGAIN";
    throw Object.assign(new Error(`getaddrinfo ${code} ${name}`), { code });
  }
}
