import ipaddr from "ipaddr.js";

type Range = [ipaddr.IPv4, number];

/** The IPv4 ranges that `*` leaves out, in CIDR notation, for a firewall that has no notion of "public". */
export function nonPublicIpv4Ranges(): string[] {
  // The table behind the `range()` that the policy asks. The library's declarations leave it out.
  const { SpecialRanges } = ipaddr.IPv4.prototype as unknown as { SpecialRanges: Record<string, Range[]> };
  return Object.values(SpecialRanges).flatMap((ranges) => ranges.map(([base, bits]) => `${base}/${bits}`));
}
