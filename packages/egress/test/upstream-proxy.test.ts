import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener, type Server } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { setDefaultCACertificates } from "node:tls";
import { expect, test } from "vitest";
import { UpstreamProxies } from "../src/upstream-proxy.ts";
import { listen, startEgress, startNames, temporaryFolder, TestRun } from "./harness.ts";

const sayHost: RequestListener = (request, response) => response.end(request.headers.host);

/** A certificate for a.test and proxy.test, which this process then trusts. */
function certificate(): { key: string; cert: string } {
  const file = join(temporaryFolder(), "key.pem");
  const command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=DNS:a.test,DNS:proxy.test";
  const cert = execFileSync("openssl", [...command.split(" "), "-keyout", file], { encoding: "utf8", stdio: "pipe" });
  setDefaultCACertificates([cert]);
  return { key: readFileSync(file, "utf8"), cert };
}

/** Whatever host it is asked for, it connects to that port on loopback. It refuses refused.test. */
async function startProxy(server: Server = createServer()): Promise<{ port: number; asked: string[] }> {
  const asked: string[] = [];
  server.on("connect", ({ url = "", headers }, client) => {
    asked.push([url, headers["proxy-authorization"]].join(" ").trim());
    if (url.startsWith("refused")) return void client.end("HTTP/1.1 403 No\r\n\r\n");
    const upstream = connect(Number(url.split(":")[1]), "127.0.0.1");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, upstream, client, () => {});
  });
  return { port: await listen(server), asked };
}

test("the proxy is given the address that the policy judged, and nothing that it refused", async () => {
  const [port, proxy] = [await listen(createServer(sayHost)), await startProxy()];
  const names = await startNames({ "a.test": "127.0.0.1", "b.test": "127.0.0.2" });
  const run = new TestRun(await startEgress({ HTTP_PROXY: `http://me:p%40ss@127.0.0.1:${proxy.port}` }, names));
  expect(await run.text(`http://a.test:${port}/`)).toBe(`a.test:${port}`);
  expect(await run.text(`http://b.test:${port}/`)).toContain("not allowed by EGRESS_ALLOWLIST");
  expect(await run.text(`http://unknown.test:${port}/`)).toContain("ENOTFOUND");
  expect(proxy.asked).toEqual([`127.0.0.1:${port} Basic ${btoa("me:p@ss")}`]);
});

test("a name that is listed itself is left to the proxy, unless limits.egress needs its address", async () => {
  const [port, proxy] = [await listen(createServer(sayHost)), await startProxy()];
  const names = await startNames({ "a.test": "127.0.0.1" });
  const settings = { EGRESS_ALLOWLIST: "a.test,refused.test", http_proxy: `127.0.0.1:${proxy.port}` };
  const egress = await startEgress(settings, names);
  expect(await new TestRun(egress).text(`http://a.test:${port}/`)).toBe(`a.test:${port}`);
  expect([proxy.asked, names.asked]).toEqual([[`a.test:${port}`], []]);
  expect(await new TestRun(egress, "", { egress: ["*"] }).text(`http://a.test:${port}/`)).toContain("limits.egress");
  expect(await new TestRun(egress).text("http://refused.test/")).toContain("proxy answered 403");
});

test.each(["no", "an http", "an https"])("TLS is checked against the URL's host, through %s proxy", async (kind) => {
  const keys = certificate();
  const port = await listen(createSecureServer(keys, sayHost));
  const proxy = await startProxy(kind === "an https" ? createSecureServer(keys) : createServer());
  const names = await startNames({}, "", "127.0.0.1 a.test b.test proxy.test");
  const HTTPS_PROXY = kind === "no" ? "" : `${kind.slice(3)}://proxy.test:${proxy.port}`;
  const run = new TestRun(await startEgress({ HTTPS_PROXY }, names));
  expect(await run.text(`https://a.test:${port}/`)).toBe(`a.test:${port}`);
  expect(await run.text(`https://b.test:${port}/`)).toContain("does not match");
  expect(proxy.asked).toHaveLength(kind === "no" ? 0 : 2);
});

test("a sandbox's socket and an installer's go through the proxy too", async () => {
  const [port, proxy] = [await listen(createServer(sayHost)), await startProxy()];
  const egress = await startEgress({ HTTPS_PROXY: `127.0.0.1:${proxy.port}` });
  const socket = await egress.narrowed("", undefined).connect("127.0.0.1", port);
  socket.write("GET / HTTP/1.0\r\nhost: raw\r\n\r\n");
  expect(await text(socket)).toMatch(/200 OK[^]*raw$/);
  await once((await egress.forInstall("", ["registry.test"]).connect("registry.test", port)).destroy(), "close");
  expect(proxy.asked).toEqual([`127.0.0.1:${port}`, `registry.test:${port}`]);
});

test.each([
  ["*", "a.test", true],
  ["a.test", "A.test", true],
  ["a.test", "b.a.test", true],
  ["a.test", "nota.test", false],
  ["x.test, .a.test", "b.a.test", true],
  ["<local> *.a.test", "b.a.test", true],
  ["a.test:443", "a.test", true],
  ["a.test:8443", "a.test", false],
  ["10.0.0.0/8", "10.1.2.3", true],
  ["10.0.0.0/8", "a.test", false],
  ["::1", "::1", true],
  ["", "a.test", false],
])("with NO_PROXY %j, %s is direct: %s", (NO_PROXY, host, isDirect) => {
  expect(new UpstreamProxies({ HTTPS_PROXY: "p.test", NO_PROXY }).choose(host, 443, false) === undefined).toBe(
    isDirect,
  );
});

test("each scheme has its proxy, and one that cannot be used stops the start", () => {
  const proxies = new UpstreamProxies({ HTTPS_PROXY: "upper.test", https_proxy: "lower.test" });
  expect([proxies.choose("a", 443, false)?.host, proxies.choose("a", 80, true)]).toEqual(["lower.test", undefined]);
  expect(() => new UpstreamProxies({ HTTP_PROXY: "socks5://me:secret@p.test" })).toThrow(
    /^Bad setting HTTP_PROXY: must/,
  );
});
