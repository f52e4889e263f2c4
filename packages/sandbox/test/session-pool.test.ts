import { Stop } from "@fnq/engine";
import { describe, expect, test, vi } from "vitest";
import { begin, fromQueue, LOCAL, python, SLEEPER, testHarness } from "./harness.ts";

function watched(environment: Record<string, string>) {
  const starts: string[] = [];
  const counts: number[] = [];
  const harness = testHarness(
    { ...LOCAL, ...environment },
    { sandboxRunPlaced: (_, start) => starts.push(start), sessionsChanged: (_, open) => counts.push(open) },
  );
  return { ...harness, starts, counts };
}

describe.runIf(process.platform === "linux")("the session pool", () => {
  test("a session serves one tenant, and the one that has been idle longest makes room", async () => {
    const { result, starts, counts } = watched({ SANDBOX_MAX_SESSIONS: "2" });
    for (const tenant of ["a", "b", "a", "c", "a", "b"]) await result(python("", { tenant }));
    expect(starts).toEqual(["cold", "cold", "warm", "cold", "warm", "cold"]);
    expect(Math.max(...counts)).toBe(2);
  });

  test("an idle session is closed", async () => {
    const { result, counts } = watched({ SANDBOX_IDLE_MS: "50" });
    await result(python(""));
    await expect.poll(() => counts).toEqual([1, 0]);
  });

  test("one tenant's backlog waits, can be stopped, and leaves room for another tenant", async () => {
    const harness = watched({ SANDBOX_MAX_SESSIONS: "2", SANDBOX_SESSION_RUNS: "1" });
    const first = await begin(harness, python(SLEEPER, { tenant: "busy" }));
    const [stop, waiting] = [new Stop(), vi.fn()];
    const stopped = harness.run(python("", { tenant: "busy" }), { stop, waiting });
    const second = harness.result(python("return 2", { tenant: "busy" }));
    expect(await harness.result(python("return 1", { tenant: "quiet" }))).toBe(1);
    expect([harness.starts.length, waiting.mock.calls]).toEqual([2, [[true]]]);

    stop.request({ code: "cancelled", message: "Cancelled." });
    expect((await stopped).status).toBe("cancelled");
    await first.cancel();
    expect(await second).toBe(2);
  });

  test("with no session to spare, a run from the queue is declined before it is on record as having called out", async () => {
    const harness = watched({ SANDBOX_MAX_SESSIONS: "1", SANDBOX_SESSION_RUNS: "1" });
    const first = await begin(harness, python(SLEEPER));
    const beforeCallOut = vi.fn();
    expect(await fromQueue(harness, python(""), 60_000, { beforeCallOut })).toEqual({ declined: "sandbox" });
    expect(await fromQueue(harness, python(""), 100, { beforeCallOut })).toEqual({ declined: "ttl" });
    expect(beforeCallOut).not.toHaveBeenCalled();
    await first.cancel();
    await harness.executor.settled();
    expect(await fromQueue(harness, python("return 1"))).toMatchObject({ result: "1" });
  });

  test("two tenants with backlogs leave a session for a third", async () => {
    const harness = watched({ SANDBOX_MAX_SESSIONS: "4", SANDBOX_SESSION_RUNS: "1" });
    const sleepers = [];
    for (const tenant of ["a", "a", "b"]) sleepers.push(await begin(harness, python(SLEEPER, { tenant })));
    for (const tenant of ["a", "b"]) {
      expect(await fromQueue(harness, python("", { tenant }))).toEqual({ declined: "sandbox" });
    }
    expect(await fromQueue(harness, python("return 1", { tenant: "c" }))).toMatchObject({ result: "1" });
    await Promise.all(sleepers.map(({ cancel }) => cancel()));
  });

  test("code does not start when its call out cannot be recorded, and its place is given back", async () => {
    const { run, result } = watched({ SANDBOX_MAX_SESSIONS: "1", SANDBOX_SESSION_RUNS: "1" });
    const [stop, emit] = [new Stop(), vi.fn()];
    const beforeCallOut = async (): Promise<void> => {
      stop.request({ code: "cancelled", message: "Cancelled." });
      throw new Error("The run is no longer this worker's.");
    };
    expect(await run(python("print(1)"), { stop, emit, beforeCallOut })).toMatchObject({
      status: "cancelled",
      stdout: "",
    });
    expect(await result(python("return 1"))).toBe(1);
  });
});
