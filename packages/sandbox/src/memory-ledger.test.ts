import { Budget } from "@fnq/budget";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { type Charge, MemoryLedger } from "./memory-ledger.ts";

const LIMIT = 1600;
const RUNS = 9;
const tenantOf = (run: number): string => `tenant ${run % 3}`;

test("however runs grow and end, the budget holds, and only the tenant that holds most loses one", () => {
  const steps = fc.array(fc.tuple(fc.nat(RUNS - 1), fc.option(fc.nat(1000))), { size: "medium" });
  const property = fc.property(steps, (changes) => {
    const budget = new Budget(LIMIT);
    const ledger = new MemoryLedger(budget, () => false);
    const runs = new Map<number, Charge>();
    const start = (run: number): Charge => {
      const charge = ledger.charge(tenantOf(run), 0);
      charge.end = () => {
        const others = budget.heldBy(budget.largestTenant() ?? "");
        expect(budget.heldBy(tenantOf(run)) + charge.bytes).toBeGreaterThanOrEqual(others);
        runs.delete(run);
      };
      runs.set(run, charge);
      return charge;
    };
    for (const [run, bytes] of changes) {
      const charge = runs.get(run) ?? start(run);
      if (bytes !== null) charge.set(bytes);
      else if (runs.delete(run)) charge.release();
      expect(budget.used).toBe(runs.values().reduce((sum, each) => sum + each.bytes, 0));
      expect(budget.used).toBeLessThan(LIMIT);
    }
    ledger.close();
  });
  fc.assert(property, { seed: 1 });
});

test("a tenant whose memory is mostly in isolates keeps its sandbox runs", () => {
  const budget = new Budget(LIMIT);
  const ledger = new MemoryLedger(budget, () => false);
  const ended: string[] = [];
  budget.take("a", 1500);
  Object.assign(ledger.charge("a", 0), { end: () => ended.push("a") }).set(200);
  ledger.close();
  expect([ended, budget.used]).toEqual([[], 1700]);
});
