import { hash } from "node:crypto";
import { isIP } from "node:net";
import { domainToASCII } from "node:url";
import { StartError } from "@fnq/settings/start-error";
import ipaddr from "ipaddr.js";

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** One entry of the allowlist. Without a port it allows every port. */
type Allowance = { port?: number } & (
  | { type: "public" }
  | { type: "host"; host: string }
  /** With its leading dot. */
  | { type: "suffix"; suffix: string }
  | { type: "range"; range: [Address, number] }
);

export class EgressDenied extends TypeError {
  readonly code = "EGRESS_DENIED";
}

/** `[v6]:port`, `[v6]/bits:port`, `[v6/bits]:port`, `v6/bits:port`, a bare IPv6 address, or anything else with `:port`. */
const TARGET_AND_PORT = /^(?:\[([^\]]+)\](\/\d+)?|([^/]*:[^/]*:[^/]*(?:\/\d+)?)|([^:]+))(?::(\d+))?$/;
const HOST_NAME = /^[\w-]+(?:\.[\w-]+)*$/;

const withoutDecoration = (host: string): string => host.toLowerCase().replace(/^\[(.*)\]$|\.$/, "$1");

function parseRange(text: string): [Address, number] | undefined {
  const [address = "", bits, ...rest] = text.split("/");
  if (!isIP(address) || rest.length > 0) return undefined;
  const cidr = `${address}/${bits ?? (isIP(address) === 4 ? 32 : 128)}`;
  if (!ipaddr.isValidCIDR(cidr)) return undefined;
  const [base, length] = ipaddr.parseCIDR(cidr);
  const isMapped = base instanceof ipaddr.IPv6 && base.isIPv4MappedAddress() && length >= 96;
  return isMapped ? [base.toIPv4Address(), length - 96] : [base, length];
}

function parseEntry(entry: string): Allowance | undefined {
  const [, bracketed, bits = "", bare, other, portText] = TARGET_AND_PORT.exec(entry) ?? [];
  const target = bracketed === undefined ? (bare ?? other) : bracketed + bits;
  const port = portText === undefined ? undefined : Number(portText);
  if (target === undefined || port === 0 || (port ?? 0) > 65_535) return undefined;
  if (target === "*") return { type: "public", port };
  const range = parseRange(target);
  if (range) return { type: "range", range, port };
  const name = target.replace(/^\*\./, "");
  const host = /[/\\?#@]/.test(name) ? "" : withoutDecoration(domainToASCII(name));
  if (!HOST_NAME.test(host) || isIP(host)) return undefined;
  return name === target ? { type: "host", host, port } : { type: "suffix", suffix: `.${host}`, port };
}

export const isEntry = (entry: string): boolean => parseEntry(entry.trim()) !== undefined;
export const NOT_AN_ENTRY = "is not a host, *.suffix, address or CIDR range, with an optional :port.";

const GLOBAL_UNICAST = ipaddr.parseCIDR("2000::/3");
const NAT64 = ipaddr.parseCIDR("64:ff9b::/96");

function isPublic(address: Address): boolean {
  if (address instanceof ipaddr.IPv4) return address.range() === "unicast";
  // On an IPv6-only network, this prefix stands for the IPv4 address in its last bytes.
  if (address.match(NAT64)) return isPublic(ipaddr.fromByteArray(address.toByteArray().slice(12)));
  return address.range() === "unicast" && address.match(GLOBAL_UNICAST);
}

/** Decides what runs may connect to. Pure: it resolves no name and opens no socket. */
export class EgressPolicy {
  /** What the list is called in messages. */
  readonly name: string;
  /** The same for two policies only if they have the same entries. */
  readonly digest: string;
  readonly #allowances: readonly Allowance[];

  /** Takes entries, or a setting that has them between commas. Throws a {@link StartError} for one that is not valid. */
  constructor(list: string | readonly string[], name = "EGRESS_ALLOWLIST") {
    const entries = typeof list === "string" ? list.split(",").filter((entry) => entry.trim()) : list;
    this.name = name;
    this.digest = hash("sha256", JSON.stringify(entries), "base64");
    this.#allowances = entries.map((entry) => {
      const allowance = parseEntry(entry.trim());
      if (allowance) return allowance;
      throw new StartError(`Bad setting ${name}: "${entry.trim()}" ${NOT_AN_ENTRY}`);
    });
  }

  /** Whether some address of this host could be allowed. A name that fails this is not even looked up. */
  mayAllow(host: string, port: number): boolean {
    const name = withoutDecoration(host);
    return this.#on(port).some((allowance) => {
      if (allowance.type === "host") return allowance.host === name;
      return allowance.type === "suffix" ? name.endsWith(allowance.suffix) : true;
    });
  }

  /** Whether an entry has this very name, which allows whatever it resolves to. */
  trusts(host: string, port: number): boolean {
    const name = withoutDecoration(host);
    return this.#on(port).some((allowance) => allowance.type === "host" && allowance.host === name);
  }

  /** Whether an entry covers this name or address as it is written, with no lookup. */
  lists(host: string, port: number): boolean {
    if (isIP(host)) return this.allows(host, host, port);
    const name = withoutDecoration(host);
    const isUnder = (allowance: Allowance): boolean => allowance.type === "suffix" && name.endsWith(allowance.suffix);
    return this.trusts(host, port) || this.#on(port).some(isUnder);
  }

  /** Whether a connection to `address`, which `host` resolved to or is, may be made. */
  allows(host: string, address: string, port: number): boolean {
    const name = withoutDecoration(host);
    const ip = ipaddr.process(address);
    return this.#on(port).some((allowance) => {
      switch (allowance.type) {
        case "public":
          return isPublic(ip);
        case "suffix":
          return name.endsWith(allowance.suffix) && isPublic(ip);
        case "host":
          return allowance.host === name;
        case "range":
          return ip.kind() === allowance.range[0].kind() && ip.match(allowance.range);
      }
    });
  }

  #on(port: number): Allowance[] {
    return this.#allowances.filter((allowance) => (allowance.port ?? port) === port);
  }
}
