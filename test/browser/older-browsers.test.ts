import { expect, test } from "vitest";
import { Suite } from "./suite.ts";

const suite = new Suite();

test("a page on plain HTTP, which lacks the clipboard's API and randomUUID, can copy and run", async () => {
  const playground = await suite.open({
    prepare: () => {
      // This also runs in the blank page that a tab starts with.
      if (!isSecureContext) return;
      Reflect.deleteProperty(Clipboard.prototype, "writeText");
      Reflect.deleteProperty(Crypto.prototype, "randomUUID");
    },
  });
  await playground.write("Code", "return 'the old way'");
  expect(await playground.copyAsCurl()).toMatch(/^curl .*the old way/s);
  expect(await playground.run()).toBe("Succeeded");
});

test("without JSON.rawJSON, numbers are doubles and the rest works", async () => {
  const playground = await suite.open({
    prepare: () => {
      for (const name of ["rawJSON", "isRawJSON"]) Reflect.deleteProperty(JSON, name);
    },
  });
  await playground.write("Params", '{"ratio": 1.50, "2": 0, "1": 0}');
  expect(await playground.copyAsCurl()).toMatch(/"ratio": 1.5,\s+"2": 0,\s+"1": 0/);
  expect(await playground.run("return params.ratio")).toBe("Succeeded");
  expect(await playground.read("Result")).toBe("1.5");
});
