import { createServer } from "node:http";
import { expect, test } from "vitest";
import { listen, startEgress, startNames, TestRun } from "./harness.ts";

const KUBERNETES = "# a pod's\r\nsearch ns.svc.test svc.test\r\noptions ndots:5\r\n";

test("names whose server is silent hold up no other lookup, and end with their run", async () => {
  const port = await listen(createServer((_, response) => response.end("here")));
  const names = await startNames({ "good.test": "127.0.0.1" });
  const egress = await startEgress({}, names);
  const stuck = new TestRun(egress, "stuck");
  let ended = 0;
  const hanging = Array.from({ length: 100 }, (_, n) => stuck.text(`http://silent${n}.test/`).finally(() => ended++));
  await expect.poll(() => names.asked.length).toBeGreaterThan(20);

  for (const tenant of ["other", "stuck"])
    expect(await new TestRun(egress, tenant).text(`http://good.test:${port}/`)).toBe("here");
  expect(ended).toBe(0);
  await stuck.network.close(0);
  await Promise.all(hanging);
  expect(egress.budgets.usage).toEqual({ connections: 0, waiting: 0, bytes: 0 });
});

test("the hosts file comes first, and asks nobody", async () => {
  const { resolver, asked } = await startNames(
    { db: "127.0.0.9" },
    "",
    "127.0.0.2 DB alias # old\r\n::1 db\n#127.0.0.3 db",
  );
  expect(await resolver.lookup("Db.")).toEqual(["127.0.0.2", "::1"]);
  expect(await resolver.lookup("alias")).toEqual(["127.0.0.2"]);
  expect(await resolver.lookup("localhost")).toContain("127.0.0.1");
  expect(asked).toEqual([]);
});

test.each([
  [KUBERNETES, "api", ["api.ns.svc.test"]],
  [KUBERNETES, "api.ns", ["api.ns.ns.svc.test", "api.ns.svc.test"]],
  [KUBERNETES, "a.test", ["a.test.ns.svc.test", "a.test.svc.test", "a.test"]],
  [KUBERNETES, "a.test.", ["a.test"]],
  ["search svc.test", "a.test", ["a.test"]],
  ["domain svc.test", "api.ns", ["api.ns", "api.ns.svc.test"]],
])("with %j, %s is sought as %j, once", async (resolvConf, name, expected) => {
  const { resolver, asked } = await startNames({ "api.ns.svc.test": "127.0.0.2", "a.test": "127.0.0.2" }, resolvConf);
  expect([await resolver.lookup(name), await resolver.lookup(name)]).toEqual([["127.0.0.2"], ["127.0.0.2"]]);
  expect(asked).toEqual(expected);
});

test("an unknown name fails as in Node", async () => {
  const failure = new TestRun(await startEgress({})).start("http://missing.test/");
  await expect(failure).rejects.toMatchObject({
    message: "fetch failed: getaddrinfo ENOTFOUND missing.test",
    code: "ENOTFOUND",
  });
});

test("a name that either list rules out is not looked up", async () => {
  const names = await startNames();
  const run = new TestRun(await startEgress({ EGRESS_ALLOWLIST: "a.test,b.test" }, names), "", { egress: ["a.test"] });
  expect(await run.text("http://b.test/")).toContain("b.test:80 is not allowed by limits.egress");
  expect(await run.text("http://c.test/")).toContain("c.test:80 is not allowed by EGRESS_ALLOWLIST");
  expect(names.asked).toEqual([]);
});
