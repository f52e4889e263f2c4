import { Stop } from "@fnq/engine";
import { describe, expect, test } from "vitest";
import { containing, expectRun, failsWith, gives, useHarness, useServer } from "./harness.ts";

const server = await useServer({ "/never": () => {} });
const { executor, load, run, result } = useHarness({ EGRESS_ALLOWLIST: server.host });

const nap = (ms) => `await new Promise((wake) => setTimeout(wake, ${ms}));`;
const take = (mb) => `return Array.from({ length: ${mb} }, () => new Uint8Array(1 << 20).fill(1)).length`;
const SPIN = "let x = 0; for (let n = 0; n < 5e7; n++) x = (x + n) % 7; return 1";
const derive = (rounds) => `crypto.pbkdf2Sync("p", "s", ${rounds}, 64, "sha512");`;

describe("limits.memoryMb", () => {
  test("takes the place of the default for one run, and its error says so", async () => {
    const tooMuch = (message) => failsWith("memory_limit", { message: containing(message) });
    expectRun(await run({ code: take(80), limits: { memoryMb: 32 } }), tooMuch("32 MB of memory (limits.memoryMb)"));
    expectRun(await run({ code: take(200), limits: { memoryMb: 256 } }), gives(200));
    expectRun(await run({ code: take(200) }), tooMuch("128 MB of memory (ISOLATE_MEMORY_MB)"));
  });

  test.each([
    [16, 13],
    [128, 110],
  ])("of %i can be nearly filled with objects that outlast a turn", async (memoryMb, heldMb) => {
    const hold = `globalThis.kept = Array.from({ length: ${heldMb} * 16 }, () => Array(8192).fill(0.5));`;
    expectRun(await run({ code: `${hold} ${nap(20)} return 1`, limits: { memoryMb } }), gives(1));
  });

  test("is held to this worker's cap, whatever the API allowed", async () => {
    const loaded = load({ code: "new ArrayBuffer(600 << 20)" });
    loaded.spec.limits = { memoryMb: 1024 };
    const { error } = await executor.execute(loaded, { stop: new Stop() });
    expect(error.message).toContain("512 MB of memory (ISOLATE_MEMORY_MAX_MB)");
  });
});

describe("limits.cpuMs", () => {
  test.each([
    "for (;;);",
    "for (;;) await new Promise(setImmediate)",
    "const text = 'x'.repeat(1e5); for (;;) crypto.hash('sha256', text)",
    `for (;;) ${derive(1e4)}`,
    "for (;;) await crypto.subtle.digest('SHA-512', new Uint8Array(4e6))",
  ])("ends %s", async (code) => {
    const ended = await run({ tenant: code, code: `console.log("kept"); ${code}`, limits: { cpuMs: 50 } });
    expectRun(ended, failsWith("cpu_limit", { message: containing("50 ms") }, { stdout: "kept\n" }));
    expect(ended.timings.cpuMs).toBeGreaterThan(50);
  });

  test("does not count waiting, or setting up a context", async () => {
    const limits = { cpuMs: 20 };
    expect(await result({ tenant: "new", code: `${nap(300)} return 1`, limits })).toBe(1);
    expect(await result({ tenant: "new", profile: "agent", code: "export default () => 1", limits })).toBe(1);
  });

  test("holds for a tenant whose code is tried in a reused context", async () => {
    for (let round = 0; round < 20; round++) await run({ tenant: "frequent", code: "return 1" });
    expectRun(await run({ tenant: "frequent", code: SPIN, limits: { cpuMs: 5 } }), failsWith("cpu_limit"));
  });
});

test.each([SPIN, derive(3e5)])("cpuMs does not grow beside busy neighbours: %s", async (code) => {
  const cpuMs = async (tenant) => (await run({ tenant, code, timeoutMs: 25_000 })).timings.cpuMs;
  const alone = await cpuMs("alone");
  expect(alone).toBeGreaterThan(20);
  const together = await Promise.all([..."abcdefgh"].map(cpuMs));
  expect(together.reduce((sum, ms) => sum + ms) / together.length).toBeLessThan(2 * alone);
});

describe("work_dropped", () => {
  const never = JSON.stringify(`${server.url}/never`);

  test.each([
    "setTimeout(() => console.log('late'), 1000)",
    "[1].forEach(async () => { await new Promise((wake) => setTimeout(wake, 1000)) })",
    `fetch(${never}).then(console.log)`,
    "crypto.subtle.digest('SHA-1', new Uint8Array()).then(console.log)",
  ])("is a warning on %s", async (code) => {
    expectRun(await run({ code, timeoutMs: 1000 }), gives(undefined, { warnings: [{ code: "work_dropped" }] }));
  });

  test.each([
    "setTimeout(() => {}, 1000); return null",
    "clearTimeout(setTimeout(() => {}, 1000))",
    nap(1),
    `await fetch("${server.url}", { signal: AbortSignal.timeout(5000) })`,
    `await (await fetch("${server.url}")).text()`,
    `await fetch(${never}, { signal: AbortSignal.timeout(50) }).catch(() => {})`,
  ])("is none on %s", async (code) => {
    const { status, warnings } = await run({ code });
    expect({ status, warnings }).toEqual({ status: "succeeded", warnings: undefined });
  });
});
