import { isIP } from "node:net";
import type { RedisOptions } from "ioredis";

/** The value of `REDIS_URL`, or a Unix socket. */
export type RedisTarget = { url: string } | { socket: string };

/** `scheme://[user:password@]hosts[/path]`, which `URL` cannot parse when there are several hosts. */
const PARTS = /^(rediss?)(\+sentinel)?:\/\/(?:([^/]*)@)?([^/?#]*)(.*)$/i;

function hostAndPort(text: string, defaultPort: number): { host: string; port: number } {
  const { hostname, port } = new URL(`redis://${text}`);
  return { host: hostname.replace(/^\[(.*)\]$/, "$1") || "localhost", port: Number(port) || defaultPort };
}

/** ioredis sends no server name by itself, and hosted services route by it. */
const tlsFor = (host: string): { servername?: string } => (isIP(host) ? {} : { servername: host });

/** Where Redis is, and who to be there, as ioredis's options. Throws a TypeError or a URIError for a malformed URL. */
export function addressOptions(target: RedisTarget): RedisOptions {
  if ("socket" in target) return { path: target.socket };
  const [, scheme = "", sentinel, user = "", hosts = "", rest = ""] = PARTS.exec(target.url) ?? [];
  const { username, password, pathname, searchParams } = new URL(`redis://${user}@host${rest}`);
  const path = pathname.split("/").slice(1).map(decodeURIComponent);
  const isSecure = scheme.toLowerCase() === "rediss";
  const common = {
    username: decodeURIComponent(username) || undefined,
    password: decodeURIComponent(password) || searchParams.get("password") || undefined,
    db: Number(path[sentinel ? 1 : 0] || searchParams.get("db")),
    family: Number(searchParams.get("family")),
  };
  if (!sentinel) {
    const server = hostAndPort(hosts, 6379);
    return { ...common, ...server, tls: isSecure ? tlsFor(server.host) : undefined };
  }
  const sentinels = hosts.split(",").map((each) => hostAndPort(each, 26_379));
  const tls = isSecure ? tlsFor(sentinels[0]?.host ?? "") : undefined;
  return {
    ...common,
    sentinels,
    name: path[0],
    sentinelUsername: common.username,
    sentinelPassword: common.password,
    tls,
    sentinelTLS: tls,
    enableTLSForSentinelMode: isSecure,
  };
}
