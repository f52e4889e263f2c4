import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { brotliCompressSync } from "node:zlib";
import { MiB } from "@fnq/protocol";
import { expect, onTestFinished, test, vi } from "vitest";
import { listen, startEgress, TestRun } from "./harness.ts";

const NOTHING = { connections: 0, waiting: 0, bytes: 0 };

/** Answers with the client's port, except at /hold, which gets no answer, and /start, which gets no end. */
async function startServer(): Promise<{ url: string; port: number; held: ServerResponse[] }> {
  const held: ServerResponse[] = [];
  const server = createServer((request, response) => {
    request.resume();
    if (request.url === "/hold") held.push(response);
    else if (request.url === "/start") response.write("more to come");
    else if (request.url === "/late") response.write("", () => setTimeout(() => response.end("late"), 50));
    else if (request.url === "/br") response.setHeader("content-encoding", "br").write(brotliCompressSync("a"));
    else response.end(`port ${request.socket.remotePort}`);
  });
  const port = await listen(server);
  return { url: `http://127.0.0.1:${port}`, port, held };
}

test("a connection is used again, but never under another list or by another tenant", async () => {
  const { url } = await startServer();
  const egress = await startEgress({});
  const ports = new Set<string>();
  for (let n = 0; n < 10; n++) ports.add(await new TestRun(egress, "a").text(url));
  expect(ports.size).toBeLessThan(4);
  expect(ports).not.toContain(await new TestRun(egress, "b").text(url));
  for (const list of [[], ["*"], ["127.0.0.1:1"]])
    expect(await new TestRun(egress, "a", { egress: list }).text(url)).toContain("not allowed by limits.egress");
  expect(egress.budgets.usage).toEqual(NOTHING);
});

test("a request's list cannot widen the operator's", async () => {
  const { port } = await startServer();
  const out = (await startEgress({ EGRESS_ALLOWLIST: "" })).narrowed("a", ["127.0.0.1"]);
  await expect(out.connect("127.0.0.1", port)).rejects.toThrow("not allowed by EGRESS_ALLOWLIST");
});

test("a tenant with its share of connections waits, also for its finished runs, and others do not", async () => {
  const { url, port, held } = await startServer();
  const egress = await startEgress({ EGRESS_CONNECTIONS: "256" });
  const finished = new TestRun(egress, "greedy");
  const answers = Array.from({ length: 120 }, () => finished.text(`${url}/hold`));
  const closed = finished.network.close(60_000);
  await expect.poll(() => held.length).toBe(112);
  const socket = egress.narrowed("greedy", undefined).connect("127.0.0.1", port);

  expect(await new TestRun(egress, "quiet").text(url)).toMatch(/^port/);
  expect(egress.budgets.usage).toMatchObject({ connections: 112, waiting: 9 });
  for (const response of held) response.end();
  await expect.poll(() => held.length).toBe(120);
  for (const response of held) response.end();
  await once((await socket).destroy(), "close");
  await Promise.all([closed, ...answers]);
  expect(egress.budgets.usage).toEqual(NOTHING);
});

test("a run that waits for a connection gives up the responses that it never read", async () => {
  const { url } = await startServer();
  const egress = await startEgress({ EGRESS_CONNECTIONS: "256" });
  const run = new TestRun(egress);
  await Promise.all(Array.from({ length: 112 }, () => run.start(`${url}/start`)));
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "performance"], now: Date.now() });
  onTestFinished(() => void vi.useRealTimers());
  const last = run.text(url);
  await expect.poll(() => egress.budgets.usage.waiting).toBe(1);
  vi.advanceTimersByTime(3_600_000);
  expect(await last).toMatch(/^port/);
  await expect(run.network.read(1)).rejects.toThrow("EGRESS_CONNECTIONS");
});

test("a tenant whose requests fill its share of memory is refused, and others are not", async () => {
  const { url, held } = await startServer();
  const egress = await startEgress({ EGRESS_MEMORY_MB: "16" });
  const upload = (megabytes: number) => ({ method: "POST", body: new Uint8Array(megabytes * MiB) });
  const greedy = new TestRun(egress, "greedy");
  expect(await greedy.text(url, upload(9))).toContain("EGRESS_MEMORY_MB");
  const pending = greedy.text(`${url}/hold`, upload(6));
  await expect.poll(() => held.length).toBe(1);
  expect(await new TestRun(egress, "greedy").text(url, upload(3))).toContain("EGRESS_MEMORY_MB");
  expect(await new TestRun(egress, "quiet").text(url, upload(3))).toMatch(/^port/);
  held[0]?.end();
  await pending;
  expect(egress.budgets.usage).toEqual(NOTHING);
});

test("responses that are left unread are kept while their tenant has room, and small ones need no connection", async () => {
  const { url } = await startServer();
  const egress = await startEgress({ EGRESS_MEMORY_MB: "16" });
  const [greedy, tidy] = [new TestRun(egress, "greedy"), new TestRun(egress, "tidy")];
  await tidy.start(`${url}/late`);
  for (let n = 0; n < 20; n++) await greedy.start(`${url}/start`);
  await expect.poll(() => egress.budgets.usage.connections, { timeout: 10_000 }).toBe(16);
  await expect(greedy.network.read(20)).rejects.toThrow(/left unread.*EGRESS_MEMORY_MB/);
  expect(await tidy.network.read(1)).toMatchObject({ text: "late", last: true });
  await greedy.network.close(0);
  expect(egress.budgets.usage).toEqual(NOTHING);
});

test("a Brotli decoder counts until its response is closed", async () => {
  const { url } = await startServer();
  const egress = await startEgress({ EGRESS_MEMORY_MB: "40" });
  const run = new TestRun(egress);
  await run.start(`${url}/br`);
  await expect(run.start(`${url}/br`)).rejects.toThrow(/Decoding br.*EGRESS_MEMORY_MB/);
  await run.network.close(0);
  expect(egress.budgets.usage).toEqual(NOTHING);
});

test("a request that fails in any way gives back all that it took", async () => {
  const { url } = await startServer();
  const egress = await startEgress({ IVM_MAX_FETCH_RESPONSE_BYTES: "2" });
  const run = new TestRun(egress);
  expect(await run.text(url)).toContain("IVM_MAX_FETCH_RESPONSE_BYTES");
  expect(await run.text(url, { headers: [["keep-alive", "1"]] })).toContain("invalid keep-alive");
  expect(await run.text(url, { body: "x" })).toContain("cannot have a body");
  expect(await run.text(url, { method: "POST", body: {} as string })).toContain("must be of type string");
  expect(await run.text("no URL")).toContain("Invalid URL");
  expect(egress.budgets.usage).toEqual(NOTHING);
});
