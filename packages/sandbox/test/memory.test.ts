// Local sandboxes and the worker's memory budget.
import { MiB } from "@fnq/protocol";
import { describe, expect, test } from "vitest";
import { begin, containing, expectRun, failsWith, fromQueue, LOCAL, python, SLEEPER, testHarness } from "./harness.ts";

/** Its budget for runs is 716 MB. */
const SMALL_WORKER = { ...LOCAL, WORKER_MEMORY_MB: "1024" };
const holding = (mb: number, tenant: string) => python(`held = b'x' * (${mb} << 20)\n${SLEEPER}`, { tenant });
const overShare = failsWith("memory_limit", { message: containing(/largest share.*WORKER_MEMORY_MB/) });

describe.runIf(process.platform === "linux")("the memory of local sandboxes", () => {
  test("a tenant is charged for its session, processes and scratch files, until they are gone", async () => {
    const harness = testHarness(LOCAL);
    const heldMb = (): number => harness.executor.memory.heldBy("a") / MiB;
    const code = `held = b'x' * (100 << 20)\nfor n in range(100): open(str(n), 'wb').write(bytes(1 << 20))\n${SLEEPER}`;
    const sleeper = await begin(harness, python(code, { tenant: "a" }));
    await expect.poll(heldMb, { timeout: 5000 }).toSatisfy((mb: number) => mb > 215 && mb < 280);
    await sleeper.cancel();
    await expect.poll(heldMb, { timeout: 5000 }).toSatisfy((mb: number) => mb > 15 && mb < 80);
    await harness.executor.close();
    expect(harness.executor.memory.heldBy("a")).toBe(0);
  });

  test("a tenant past its share is declined, while another starts", async () => {
    const harness = testHarness(SMALL_WORKER);
    const heavy = await begin(harness, holding(350, "heavy"));
    await expect.poll(() => harness.executor.memory.heldBy("heavy")).toBeGreaterThan(350 * MiB);
    expect(await fromQueue(harness, python("", { tenant: "heavy" }))).toEqual({ declined: "memory" });
    expect(await fromQueue(harness, python("return 1", { tenant: "quiet" }))).toMatchObject({ result: "1" });
    expect((await heavy.cancel()).status).toBe("cancelled");
  });

  test("when runs outgrow the budget, the tenant that holds most loses its largest, whoever grew last", async () => {
    const harness = testHarness(SMALL_WORKER);
    const [small, large] = [await begin(harness, holding(20, "heavy")), await begin(harness, holding(400, "heavy"))];
    const other = await begin(harness, holding(250, "other"));
    expectRun(await large.finished, overShare);
    expect([(await small.cancel()).status, (await other.cancel()).status]).toEqual(["cancelled", "cancelled"]);
  });

  test("a run is paused while the worker is too busy to see it grow, and then goes on", async () => {
    const harness = testHarness(LOCAL);
    const code = `import time
print('growing')
time.sleep(0.3)
held = []
for _ in range(300):
    held.append(b'x' * (1 << 20))
    time.sleep(0.002)
return time.time() * 1000`;
    const growing = await begin(harness, python(code));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
    const freeAt = Date.now();
    expect((await growing.finished).result).toBeGreaterThan(freeAt);
  });

  test("a tenant that leaves no room for another's first run gives way", async () => {
    const harness = testHarness(SMALL_WORKER);
    const heavy = await begin(harness, holding(560, "heavy"));
    await expect.poll(() => harness.executor.memory.heldBy("heavy")).toBeGreaterThan(560 * MiB);
    expect(await fromQueue(harness, python("return 1", { tenant: "quiet" }))).toMatchObject({ result: "1" });
    expectRun(await heavy.finished, overShare);
  });
});
