import * as fc from "fast-check";
import { expect, test } from "vitest";
import { EgressPolicy } from "./policy.ts";

const SEEDED = { seed: 3, numRuns: 500 };
const PUBLIC = "93.184.215.14";
const port = fc.integer({ min: 1, max: 65_535 });
const dotted = (value: number): string => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join(".");
const uint32 = fc.integer({ min: 0, max: 2 ** 32 - 1 });

test.each([
  ["*", "a.test", PUBLIC, 443, true],
  ["*", "a.test", "2606:4700::1", 443, true],
  ["", "a.test", PUBLIC, 443, false],
  ["*:443", "a.test", PUBLIC, 80, false],
  ["A.test", "a.TEST.", "10.0.0.1", 80, true],
  ["a.test", "b.a.test", PUBLIC, 80, false],
  ["*.a.test", "c.b.a.test", PUBLIC, 80, true],
  ["*.a.test", "a.test", PUBLIC, 80, false],
  ["*.a.test", "nota.test", PUBLIC, 80, false],
  ["*.a.test", "b.a.test", "10.0.0.1", 80, false],
  ["bücher.test", "xn--bcher-kva.test", PUBLIC, 80, true],
  [" a.test:1 , 10.0.0.0/8:2 ", "a.test", "10.0.0.1", 2, true],
  ["10.0.0.1", "b.test", "::ffff:10.0.0.1", 80, true],
  ["[::1]:8080", "[::1]", "::1", 8080, true],
  ["[::1]:8080", "[::1]", "::1", 8081, false],
  ["fd00::/8:443", "b.test", "fd12::1", 443, true],
  ["::/0", "b.test", "10.0.0.1", 80, false],
])("with %j, %s at %s port %i: %s", (list, host, address, at, allowed) => {
  const policy = new EgressPolicy(list);
  expect(policy.allows(host, address, at)).toBe(allowed);
  expect(policy.mayAllow(host, at) || !allowed).toBe(true);
});

test.each([
  "https://a.test",
  "a.test/path",
  "a.test:0",
  "a.test:65536",
  "a b",
  "*.",
  "a.*.test",
  "10.0.0.0/33",
  "0x7f.1",
  "u@a.test",
])("%j is refused, naming the setting", (entry) =>
  expect(() => new EgressPolicy(`ok.test,${entry}`)).toThrow("EGRESS_ALLOWLIST"),
);

test("no wildcard reaches a private address, in any spelling", () => {
  const ranges = fc.constantFrom(
    [0x00, 8],
    [0x0a, 8],
    [0x7f, 8],
    [0xa9fe, 16],
    [0xac1, 12],
    [0xc0a8, 16],
    [0x191, 10],
    [0xe, 4],
    [0xf, 4],
  );
  const inner = fc
    .tuple(ranges, uint32)
    .map(([[prefix, bits], rest]) => dotted((prefix << (32 - bits)) | (rest >>> bits)));
  const address = fc.oneof(
    fc.tuple(fc.constantFrom("", "::ffff:", "64:ff9b::"), inner).map((parts) => parts.join("")),
    fc.constantFrom("::", "::1", "fe80::1", "fc00::1", "ff02::1", "2002:a00:1::", "::a00:1"),
  );
  const policy = new EgressPolicy("*,*.a.test");
  fc.assert(
    fc.property(address, port, (found, at) => void expect(policy.allows("b.a.test", found, at)).toBe(false)),
    SEEDED,
  );
});

test("a range allows the addresses that share its prefix, on its port", () => {
  const property = fc.property(uint32, fc.integer({ min: 1, max: 32 }), fc.nat(31), port, (base, bits, flipped, at) => {
    const policy = new EgressPolicy(`${dotted(base)}/${bits}:${at}`);
    expect(policy.allows("h", dotted(base ^ (1 << flipped)), at)).toBe(flipped < 32 - bits);
    expect(policy.allows("h", dotted(base), at + 1)).toBe(false);
  });
  fc.assert(property, SEEDED);
});

test("any entry is either understood or refused by name", () => {
  const entry = fc.string({
    unit: fc.constantFrom("*", ".", ":", "::", "/", "[", "]", "%", "1", "10.0.0.1", "a"),
    minLength: 1,
  });
  const property = fc.property(entry, (text) => {
    let outcome: string;
    try {
      outcome = String(new EgressPolicy(text).mayAllow("a", 1));
    } catch (error) {
      outcome = (error as Error).message;
    }
    expect(outcome).toMatch(/^true$|^false$|^Bad setting EGRESS_ALLOWLIST/);
  });
  fc.assert(property, { ...SEEDED, numRuns: 3000 });
});
