import { setImmediate as nextTurn } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ToolCalls } from "./tool-calls.ts";

/** One attempt at code whose chains of calls run in parallel, so that the order of its calls depends on that of the answers. */
function attempt(stored, chains) {
  const calls = new ToolCalls({
    grew() {},
    send: async (args) =>
      args.flatMap((number, at) => {
        if (at % 2) return [];
        stored.calls[number] ??= args[at + 1];
        expect(["", stored.calls[number]]).toContain(args[at + 1]);
        return stored.answers[number] ?? "pending";
      }),
  });
  const results = chains.map(async (length, chain) => {
    let value = chain;
    for (let step = 0; step < length; step++) value = Number((await calls.call("next", String(value))).result);
    return value;
  });
  return { calls, results: Promise.all(results) };
}

test("however answers and lost workers fall, each attempt makes the same calls, and none is asked twice", async () => {
  const chains = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 130, size: "max" });
  const property = fc.asyncProperty(
    chains,
    fc.array(fc.nat(999), { minLength: 520, maxLength: 520 }),
    async (lengths, choices) => {
      const stored = { calls: {}, answers: {} };
      let current = attempt(stored, lengths);
      const total = lengths.reduce((sum, length) => sum + length);
      for (let place = 1; place <= total; place++) {
        const choice = choices[place - 1];
        if (choice % 40 === 0) {
          current.calls.close();
          current = attempt(stored, lengths);
        }
        await nextTurn();
        const pending = Object.keys(stored.calls).filter((number) => !stored.answers[number]);
        expect(pending.length).toBeLessThanOrEqual(100);
        const number = pending[choice % pending.length];
        stored.answers[number] = `${place} result ${JSON.parse(stored.calls[number]).input + 1000}`;
        current.calls.answered(choice % 3 ? `${number} ${stored.answers[number]}` : number);
      }
      expect(await current.results).toEqual(lengths.map((length, chain) => chain + 1000 * length));
      expect(Object.keys(stored.calls)).toHaveLength(total);
      current.calls.close();
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
