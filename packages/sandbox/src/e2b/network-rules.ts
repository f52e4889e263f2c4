import { type Allowance, nonPublicIpv4Ranges } from "@fnq/egress";

export interface NetworkRules {
  allowOut: string[];
  denyOut: string[];
}

const EVERYTHING = "0.0.0.0/0";

function target(allowance: Allowance): string | undefined {
  switch (allowance.type) {
    case "public":
      return undefined;
    case "host":
      return allowance.host;
    case "suffix":
      return `*${allowance.suffix}`;
    case "range":
      return allowance.range[0].kind() === "ipv4" ? allowance.range.join("/") : undefined;
  }
}

/**
 * An allowlist in E2B's terms. Its rules know no ports: a range is open on all, and a domain on 80 and 443.
 * An entry that they would widen is left out, and so denied.
 */
export function networkRules(allowances: readonly Allowance[]): NetworkRules {
  const isOpen = allowances.some(({ type, port }) => type === "public" && port === undefined);
  const isListed = (name: string, port: number): boolean =>
    allowances.some((other) => other.port === port && target(other) === name);
  const allowOut = allowances.flatMap((allowance) => {
    const name = target(allowance);
    if (name === undefined) return [];
    if (allowance.type === "range") return allowance.port === undefined ? [name] : [];
    // Domains count only when all else is denied, and `*` covers their public addresses.
    return !isOpen && (allowance.port === undefined || (isListed(name, 80) && isListed(name, 443))) ? [name] : [];
  });
  // No packet can be sent to 0.0.0.0/8, and a firewall may take that address to mean "any".
  const closed = nonPublicIpv4Ranges().filter((range) => !range.startsWith("0."));
  return { allowOut: [...new Set(allowOut)], denyOut: isOpen ? closed : [EVERYTHING] };
}

/** For an install, during which no run's code or data is in the sandbox. So a registry's port need not be held to. */
export function installRules(allowances: readonly Allowance[]): NetworkRules {
  return networkRules(allowances.map((allowance) => ({ ...allowance, port: undefined })));
}
