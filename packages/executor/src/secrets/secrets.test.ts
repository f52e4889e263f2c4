import { inspect } from "node:util";
import type { Credentials } from "@fnq/engine";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { presentable } from "./diagnostics.ts";
import { Secrets } from "./secrets.ts";

const mask = async (credentials: Credentials, text: string): Promise<string | undefined> =>
  (await new Secrets(credentials).maskAll([{ text }]))[0];

const ESCAPES: Record<string, (secret: string) => string> = {
  JSON: (secret) => JSON.stringify(secret).slice(1, -1),
  "JSON twice": (secret) => JSON.stringify(JSON.stringify(secret)).slice(3, -3),
  encodeURIComponent,
  encodeURI,
  "a console": (secret) => inspect(secret).slice(1, -1),
  base64: (secret) => Buffer.from(secret).toString("base64"),
  base64url: (secret) => Buffer.from(secret).toString("base64url"),
  hex: (secret) => Buffer.from(secret).toString("hex"),
  "a form": (secret) => new URLSearchParams({ k: secret }).toString().slice(2),
  "a URL's query": (secret) => new URL(`https://h/?k=${secret}`).href.slice("https://h/?k=".length),
};

test.each(Object.entries(ESCAPES))("a secret is masked when escaped by %s", async (_, escape) => {
  const middle = fc.string({ unit: fc.constantFrom(..."a \"'\\/?#&=+%é😀"), maxLength: 8 });
  const property = fc.asyncProperty(middle, async (text) => {
    const secret = `from${text}till`;
    expect(await mask({ env: { secret } }, `(${escape(secret)})`)).toBe("(***)");
  });
  await fc.assert(property, { seed: 8, numRuns: 200 });
});

test("in base64, only the characters that a secret shares with its neighbours are left", async () => {
  const secrets = fc.string({ minLength: 8, maxLength: 300, size: "max" });
  const around = fc.string({ maxLength: 7 });
  const encodings = fc.constantFrom("base64" as const, "base64url" as const);
  const property = fc.asyncProperty(around, secrets, around, encodings, async (before, secret, after, encoding) => {
    const masked = await mask({ env: { secret } }, Buffer.from(before + secret + after).toString(encoding));
    const [start, end] = masked?.split("***") ?? [];
    expect(start?.length).toBeLessThanOrEqual(Math.ceil((before.length * 4) / 3));
    expect(end?.replaceAll("=", "").length).toBeLessThanOrEqual(Math.ceil((after.length * 4) / 3) + 1);
  });
  await fc.assert(property, { seed: 9, numRuns: 300 });
});

test.each([
  ["a line", "-----BEGIN-----\r\n  MIIEvQIBADAN\r\n-----END-----", "MIIEvQIBADAN"],
  ["a line between written breaks", "-----BEGIN-----\\nMIIEvQIBADAN\\n-----END-----", "MIIEvQIBADAN"],
  ["a URL's password", "postgres://me:open-sesame@db.test/shop", "open-sesame"],
  ["a credential in JSON", '{"region": "us-east-1", "client_secret": "open-sesame"}', "open-sesame"],
  [
    "a line of its base64",
    "k".repeat(30) + "0123456789".repeat(9),
    btoa("k".repeat(30) + "0123456789".repeat(9)).slice(76, 152),
  ],
  ["a very long one", Array.from({ length: 9000 }, (_, n) => n).join(), undefined],
])("part of a secret: %s", async (_, secret, part) => {
  expect(await mask({ env: { secret } }, `us-east-1 (${part ?? secret})`)).toBe("us-east-1 (***)");
});

test("short values and unlisted variables are shown, and API headers are not", async () => {
  const headers = { authorization: "Bearer qrstuvwx", "x-other": `Basic ${btoa("me:open-sesame")}` };
  const credentials = {
    env: { SHORT: "1234567", LONG: "abcdefgh", OPEN: "ijklmnop" },
    secrets: ["SHORT", "LONG"],
    apis: { shop: { url: "https://shop.test", headers } },
  };
  expect(await mask(credentials, "1234567 abcdefgh ijklmnop qrstuvwx open-sesame")).toBe(
    "1234567 *** ijklmnop *** ***",
  );
});

test("text that is made to be slow to search is hidden from where the effort ran out", async () => {
  const masked = await mask({ env: { secret: `${"a".repeat(63)}b` } }, `${"a".repeat(1_000_000)}b`);
  expect(masked).toMatch(/^a+\*{3}$/);
  expect(masked?.length).toBeLessThan(500_000);
});

test("an error's data and causes, and warnings, are masked, also across a cut", async () => {
  const secrets = new Secrets({ env: { KEY: "open-sesame", PIN: "12345678" } });
  const data = { "open-sesame": [12_345_678, 5, { at: "x open-sesame" }] };
  const cause = { message: `${".".repeat(9995)}open-sesame`, cause: { name: "open-sesame", message: "", data } };
  const warnings = [{ code: "never_called" as const, message: "open-sesame", line: 2 }];
  const shown = { "***": ["***", 5, { at: "x ***" }] };
  expect(await presentable({ error: { code: "runtime_error", message: "m", data, cause }, warnings }, secrets)).toEqual(
    {
      error: {
        code: "runtime_error",
        message: "m",
        data: shown,
        cause: { message: `${".".repeat(9995)}***…`, cause: { name: "***", message: "", data: shown } },
      },
      warnings: [{ code: "never_called", message: "***", line: 2 }],
    },
  );
});

test("whatever a guest puts in an error or a warning comes out as small JSON", async () => {
  const cycle: Record<string, unknown> = { message: "x".repeat(100_000), list: Array(1e6), big: 1n };
  Object.assign(cycle, { cause: cycle, data: cycle });
  const anything = fc.oneof(fc.anything({ withBigInt: true, withTypedArray: true, withMap: true }), fc.constant(cycle));
  const error = fc.record({ name: anything, message: anything, line: anything, data: anything, cause: anything });
  const property = fc.asyncProperty(error, anything, async (given, warnings) => {
    const shown = await presentable({ error: given, warnings } as never, new Secrets({ env: { KEY: "open-sesame" } }));
    expect(JSON.stringify(shown).length).toBeLessThan(100_000);
    expect(shown.error?.message).toBeTypeOf("string");
  });
  await fc.assert(property, { seed: 10, numRuns: 200 });
});
