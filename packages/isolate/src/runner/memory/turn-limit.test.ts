import { MiB } from "@fnq/protocol";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { TurnLimit } from "./turn-limit.ts";

const MEMORY = 1024 * MiB;
const runOf = (tenant) => ({ tenant, limitBytes: 128 * MiB, cpuMs: 0 });

test("a tenant's turns never reserve more than the runner has, and every turn comes in the end", () => {
  const step = fc.oneof(fc.constantFrom("a", "a", "a", "b", "c"), fc.nat(20));
  const property = fc.property(fc.array(step, { maxLength: 80, size: "max" }), (steps) => {
    let [requested, resumed] = [0, 0];
    const turns = new TurnLimit(MEMORY, () => resumed++);
    for (const step of steps) {
      if (typeof step === "string") turns.request((requested++, runOf(step)));
      else if (turns.running[step]) turns.end(turns.running[step]);
      for (const run of turns.running) run.cpuMs += 10;
      turns.observe(0, MEMORY);
      expect(turns.running.filter(({ tenant }) => tenant === "a").length).toBeLessThan(8);
    }
    while (turns.running.length > 0) turns.end(turns.running[0]);
    expect([resumed, turns.waiting]).toEqual([requested, 0]);
  });
  fc.assert(property, { seed: 1 });
});

test("in a full runner that is growing, one turn is resumed at a time, and a new tenant's run still starts", () => {
  const turns = new TurnLimit(MEMORY, () => {});
  turns.observe(1000 * MiB, MEMORY);
  for (const tenant of "aabcd") turns.request(runOf(tenant));
  expect(turns.running).toHaveLength(1);
  expect([turns.hasRoomToStart(runOf("quiet")), turns.isTooSoon(runOf("quiet"), "new")]).toEqual([true, false]);
  turns.end(turns.running[0]);
  expect(turns.running).toHaveLength(1);
});
