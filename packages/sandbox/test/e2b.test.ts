// What is particular to E2B, through the real SDK.
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { EXPIRY_MS, RENEW_MS } from "../src/e2b/e2b-account.ts";
import { API_KEY, E2bStandIn, type Machine, SERVICES } from "./e2b-stand-in.ts";
import {
  begin,
  containing,
  expectRun,
  failsWith,
  gives,
  python,
  type Route,
  SLEEPER,
  testHarness,
  useServer,
} from "./harness.ts";
import { PASSWORD, TOKEN, useRegistry } from "./registry.ts";

const ONE = python("return 1");
const hangUp: Route = (response) => response.destroy();
const unavailable = (message: string) => failsWith("sandbox_unavailable", { message: containing(message) });
const [e2b, registry] = [await E2bStandIn.use(), await useRegistry()];
const broken = await useServer({ "/v2/sandboxes": hangUp, "/files": hangUp, "/health": hangUp });

describe.runIf(process.platform === "linux")("E2B", () => {
  const latest = (): Machine => e2b.machines.at(-1) as Machine;
  /** Moves the clock on, and with it the renewals. */
  const later = (ms: number): void => void vi.advanceTimersByTime(ms);

  beforeEach(() => {
    e2b.reset();
    vi.useFakeTimers({ toFake: ["Date", "setInterval", "clearInterval"], shouldAdvanceTime: true });
  });
  afterEach(() => void vi.useRealTimers());

  test("it wins over the local sandbox; a sandbox is tagged, offline, kept alive, and closed with the worker", async () => {
    const { run, executor } = testHarness({
      ...e2b.settings,
      LOCAL_SANDBOX_ENABLED: "true",
      EGRESS_ALLOWLIST: "api.example.com",
    });
    expectRun(await run(ONE), gives(1, { engine: "e2b" }));
    expect(latest()).toMatchObject({
      metadata: { fnq: "session" },
      network: { allowOut: [], denyOut: ["0.0.0.0/0"], allowPublicTraffic: false },
    });
    const { endAt } = latest();
    later(RENEW_MS);
    await expect.poll(() => +latest().endAt - +endAt).toBeGreaterThanOrEqual(RENEW_MS);
    await executor.close();
    expect([e2b.machines.length, e2b.alive.length]).toEqual([1, 0]);
  });

  test("E2B's log gets no code, input, secret, result or registry credential", async () => {
    const { result } = testHarness({ ...e2b.settings, ...registry.settings });
    const given = { params: { a: "private-input" }, env: { KEY: "private-key" } };
    await result(python("return ['private-code', params]", { ...given, packages: ["shouter"] }));
    await result({ code: "require('doubler'); return 'private-code'", ...given, packages: ["doubler"] });
    expect(e2b.log).toContain("python3");
    expect(e2b.log).not.toMatch(new RegExp(`private-|${PASSWORD}|${TOKEN}`));
  });

  test("a run cannot reach the services of its sandbox's machine", async () => {
    const code = `import errno, socket
by_port = socket.socket().connect_ex(('127.0.0.1', ${SERVICES.port}))
by_file = socket.socket(socket.AF_UNIX).connect_ex('${SERVICES.socket}')
return [errno.errorcode.get(by_port), errno.errorcode.get(by_file)]`;
    expect(await testHarness(e2b.settings).result(python(code))).toEqual(["ECONNREFUSED", "ENOENT"]);
  });

  test("when a sandbox's memory runs out, its largest run ends and is told why", async () => {
    const harness = testHarness(e2b.settings);
    const bystander = await begin(harness, python(`held = b'x' * (30 << 20)\n${SLEEPER}`));
    const hog = await harness.run(python(`held = b'x' * (450 << 20)\n${SLEEPER}`));
    expectRun(hog, failsWith("memory_limit", { message: containing(/358 MB.*E2B_TEMPLATE/) }));
    expect([(await bystander.cancel()).status, e2b.machines.length]).toEqual(["cancelled", 1]);
    expect(harness.executor.memory.heldBy("")).toBe(0);
  });

  test.each([
    [512, 2],
    [2048, 1],
  ])("eight runs at once, on a template with %i MB, take %i sandboxes", async (memoryMb, sandboxes) => {
    e2b.memoryMb = memoryMb;
    const harness = testHarness(e2b.settings);
    await harness.result(ONE);
    const sleepers = await Promise.all(Array.from({ length: 8 }, () => begin(harness, python(SLEEPER))));
    expect(e2b.machines).toHaveLength(sandboxes);
    await Promise.all(sleepers.map(({ cancel }) => cancel()));
  });

  test("a session takes no run that would outlive it, and a run that no session could hold is told so", async () => {
    const { run, result } = testHarness({ ...e2b.settings, E2B_MAX_LIFETIME: "120" });
    expectRun(await run({ ...ONE, timeoutMs: 100_000 }), unavailable("E2B_MAX_LIFETIME"));
    expect(e2b.machines).toEqual([]);

    await result({ ...ONE, timeoutMs: 60_000 });
    const first = latest();
    later(RENEW_MS);
    await result({ ...ONE, timeoutMs: 5000 });
    expect(e2b.machines).toHaveLength(1);
    await result({ ...ONE, timeoutMs: 60_000 });
    expect(e2b.machines).toHaveLength(2);
    expect(+first.endAt - +first.startedAt).toBeLessThan(122_000);
  });

  test("creation keeps to the rate, and backs off when it is refused", async () => {
    const e2bError = vi.fn();
    const { result } = testHarness({ ...e2b.settings, E2B_CREATES_PER_SECOND: "2" }, { e2bError });
    e2b.refusals = [429, 503];
    await Promise.all(["a", "b"].map((tenant) => result({ ...ONE, tenant })));
    const [first = 0, second = 0] = e2b.machines.map(({ startedAt }) => +startedAt);
    expect(second - first).toBeGreaterThan(250);
    expect(e2bError.mock.calls.map(([kind]) => kind)).toEqual(["rate_limit", "rate_limit"]);
  });

  test("at the account's cap an idle session makes room, and with none idle the run is told", async () => {
    const harness = testHarness({ ...e2b.settings, SANDBOX_START_TIMEOUT_MS: "3000" });
    e2b.cap = 1;
    await harness.result({ ...ONE, tenant: "a" });
    const sleeper = await begin(harness, python(SLEEPER, { tenant: "b" }));
    expectRun(await harness.run({ ...ONE, tenant: "c" }), unavailable("Rate limit"));
    expect(await sleeper.cancel()).toMatchObject({ status: "cancelled", stdout: "asleep\n" });
  });

  test("a dead worker's sandboxes are closed, on every page, and no others", async () => {
    const tags = (lifetime = 3600) => ({ fnq: "session", worker: "another", lifetime: String(lifetime) });
    const kept = [
      e2b.add(tags(), EXPIRY_MS - RENEW_MS),
      e2b.add({ app: "other" }, 1000),
      e2b.add(tags(600), 10_000, 590_000),
    ];
    for (let dead = 0; dead < 5; dead++) e2b.add(tags(), 60_000, 240_000);
    await testHarness(e2b.settings).result(ONE);
    await expect.poll(() => e2b.alive.map(({ id }) => id)).toEqual([...kept, latest()].map(({ id }) => id));
  });

  test("a run in a sandbox that dies is lost, and the next gets a new one", async () => {
    const harness = testHarness(e2b.settings);
    const sleeper = await begin(harness, python(SLEEPER));
    e2b.kill(latest());
    expectRun(await sleeper.finished, failsWith("worker_lost", {}, { stdout: "asleep\n" }));
    expect(await harness.result(ONE)).toBe(1);
  });

  test("a sandbox that died unnoticed while idle costs no run", async () => {
    const { result } = testHarness(e2b.settings);
    await result(ONE);
    e2b.kill(latest(), true);
    later(6000);
    expect(await result(ONE)).toBe(1);
    expect(e2b.machines).toHaveLength(2);
  });

  test.each([
    ["a wrong key", { E2B_API_KEY: API_KEY.replace("0", "f") }, "E2B_API_KEY", "authentication"],
    ["an API that does not answer", { E2B_API_URL: broken.url }, "fetch failed", "unreachable"],
    ["sandboxes that do not answer", { E2B_SANDBOX_URL: broken.url }, "fetch failed", "unreachable"],
  ])("%s makes the sandbox unavailable, and isolates go on", async (_, settings, message, kind) => {
    const e2bError = vi.fn();
    const { run, result } = testHarness({ ...e2b.settings, ...settings }, { e2bError });
    expectRun(await run(ONE), unavailable(message));
    expect(e2bError).toHaveBeenCalledWith(kind, expect.any(String));
    expect([await result({ code: "return 1" }), e2b.alive]).toEqual([1, []]);
  });

  test("with no key, the worker does not start", async () => {
    const { executor, run } = testHarness({ ...e2b.settings, E2B_API_KEY: "" });
    await expect(executor.keepWarm()).rejects.toThrow("E2B_API_KEY");
    expectRun(await run(ONE), unavailable("E2B_API_KEY"));
  });
});
