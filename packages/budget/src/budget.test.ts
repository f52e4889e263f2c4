import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Budget } from "./budget.ts";

function fill(budget, tenants) {
  for (let takers = tenants; takers.length > 0;) {
    takers = takers.filter((tenant) => budget.hasRoom(tenant, 1));
    for (const tenant of takers) budget.take(tenant, 1);
  }
}

test("heavy tenants settle at equal shares of what the reserve leaves, with one share to spare", () => {
  for (const count of [1, 2, 6]) {
    const [budget, tenants] = [new Budget(8000), Array.from({ length: count }, (_, n) => `t${n}`)];
    fill(budget, tenants);
    for (const tenant of tenants) expect(Math.abs(budget.heldBy(tenant) - 7000 / (count + 1))).toBeLessThanOrEqual(1);
  }
});

test("whatever a few tenants take and release, the limit holds and a newcomer has room", () => {
  const steps = fc.array(fc.tuple(fc.nat(9), fc.integer({ min: 1, max: 5000 }), fc.boolean()), { size: "medium" });
  const property = fc.property(steps, (sequence) => {
    const budget = new Budget(10_240);
    for (const [n, amount, releases] of sequence) {
      if (releases) budget.release(`t${n}`, Math.min(amount, budget.heldBy(`t${n}`)));
      else if (budget.hasRoom(`t${n}`, amount)) budget.take(`t${n}`, amount);
      const held = Array.from({ length: 10 }, (_, each) => budget.heldBy(`t${each}`));
      expect(budget.used).toBe(held.reduce((sum, each) => sum + each));
      expect(budget.heldBy(budget.largestTenant())).toBe(Math.max(...held));
      expect(budget.hasRoom("newcomer", 40)).toBe(true);
    }
  });
  fc.assert(property, { seed: 1 });
});
