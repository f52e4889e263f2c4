import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Secrets } from "./secrets.ts";

const ESCAPES: Record<string, (secret: string) => string> = {
  JSON: (secret) => JSON.stringify(secret).slice(1, -1),
  "JSON twice": (secret) => JSON.stringify(JSON.stringify(secret)).slice(3, -3),
  encodeURIComponent,
  encodeURI,
  "a form": (secret) => new URLSearchParams({ k: secret }).toString().slice(2),
  "a URL's query": (secret) => new URL(`https://h/?k=${secret}`).href.slice("https://h/?k=".length),
};

test.each(Object.entries(ESCAPES))("a secret is masked when escaped by %s", (_, escape) => {
  const middle = fc.string({ unit: fc.constantFrom(..."a \"'\\/?#&=+%é😀"), maxLength: 8 });
  const property = fc.property(middle, (text) => {
    const secret = `from${text}till`;
    expect(new Secrets({ env: { secret } }).mask(`(${escape(secret)})`)).toBe("(***)");
  });
  fc.assert(property, { seed: 8, numRuns: 300 });
});

test("short values and unlisted variables are shown, and API headers are not", () => {
  const secrets = new Secrets({
    env: { SHORT: "1234567", LONG: "abcdefgh", OPEN: "ijklmnop" },
    secrets: ["SHORT", "LONG"],
    apis: { shop: { url: "https://shop.test", headers: { authorization: "Bearer qrstuvwx" } } },
  });
  expect(secrets.mask("1234567 abcdefgh ijklmnop qrstuvwx")).toBe("1234567 *** ijklmnop ***");
});
