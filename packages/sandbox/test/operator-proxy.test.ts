// Sandboxes on a worker that must go out through its operator's proxy.
import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { pipeline } from "node:stream";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { E2bStandIn } from "./e2b-stand-in.ts";
import { containing, expectRun, failsWith, LOCAL, python, testHarness, useFolder, useServer } from "./harness.ts";
import { useRegistry } from "./registry.ts";

const [e2b, registry, home, outside] = [
  await E2bStandIn.use(),
  await useRegistry(),
  await useServer(),
  await useServer(),
];
const e2bHost = new URL(e2b.settings.E2B_API_URL ?? "").host;
const homePort = new URL(home.url).port;
const asked: string[] = [];

// Whatever host it is asked for, it connects to that port on loopback.
const proxy = createServer().on("connect", ({ url = "" }, client) => {
  asked.push(url);
  client.write("HTTP/1.1 200 OK\r\n\r\n");
  pipeline(client, connect(Number(url.split(":")[1]), "127.0.0.1"), client, () => {});
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
afterAll(() => void proxy.close());
const proxyUrl = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
const PROXIED = { HTTP_PROXY: proxyUrl, HTTPS_PROXY: proxyUrl };

beforeEach(() => void asked.splice(0));

describe.runIf(process.platform === "linux").each([
  ["the local sandbox", { ...LOCAL, SANDBOX_CACHE_DIR: await useFolder() }],
  ["E2B", { ...e2b.settings, NO_PROXY: e2bHost }],
])("%s", (_, provider) => {
  test("an install goes through the proxy", async () => {
    const { result } = testHarness({ ...provider, ...registry.settings, ...PROXIED });
    expect(await result(python("import shouter\nreturn shouter.shout('a')", { packages: ["shouter"] }))).toBe("A");
    expect(new Set(asked)).toEqual(new Set([registry.host]));
  });

  test("so do a run's connections to a name, and the proxy is never asked for what the policy refuses", async () => {
    const { run, result } = testHarness({ ...provider, ...PROXIED, EGRESS_ALLOWLIST: `home.test:${homePort}` });
    const get = `import http.client\nlink = http.client.HTTPConnection('home.test', ${homePort})\nlink.request('GET', '/')`;
    expect(await result(python(`${get}\nreturn link.getresponse().status`))).toBe(200);
    expect(await result({ code: `require("os"); return (await fetch("http://home.test:${homePort}")).status` })).toBe(
      200,
    );
    for (const url of [outside.url, proxyUrl]) {
      const denied = failsWith("runtime_error", { message: containing("EGRESS_ALLOWLIST") });
      expectRun(await run({ code: `require("os"); await fetch("${url}")` }), denied);
    }
    expect(new Set(asked)).toEqual(new Set([`home.test:${homePort}`]));
  });
});

test.runIf(process.platform === "linux")("calls to E2B go through the proxy", async () => {
  expect(await testHarness({ ...e2b.settings, ...PROXIED }).result(python("return 1"))).toBe(1);
  expect(new Set(asked)).toEqual(new Set([e2bHost]));
});
