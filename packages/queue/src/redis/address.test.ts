import * as fc from "fast-check";
import { expect, test } from "vitest";
import { addressOptions } from "./address.ts";

test.each([
  ["redis://", { host: "localhost", port: 6379, db: 0, tls: undefined }],
  ["redis://[::1]:7000/3?family=6", { host: "::1", port: 7000, db: 3, family: 6 }],
  ["rediss://redis.example", { tls: { servername: "redis.example" } }],
  ["rediss://127.0.0.1", { tls: expect.not.objectContaining({ servername: expect.anything() }) }],
  [
    "redis+sentinel://:pw@a.example,b.example:1/main/2",
    {
      sentinels: [
        { host: "a.example", port: 26_379 },
        { host: "b.example", port: 1 },
      ],
      name: "main",
      db: 2,
      password: "pw",
      sentinelPassword: "pw",
    },
  ],
])("%s", (url, options) => expect(addressOptions({ url })).toMatchObject(options));

test("any user and password come through, once they are percent-encoded", () => {
  const text = fc.string({ unit: "grapheme", minLength: 1 });
  const property = fc.property(text, text, fc.constantFrom("redis", "redis+sentinel"), (username, password, scheme) => {
    const url = `${scheme}://${encodeURIComponent(username)}:${encodeURIComponent(password)}@redis.example:1/0`;
    expect(addressOptions({ url })).toMatchObject({ username, password });
  });
  fc.assert(property, { seed: 1 });
});
