import { expect, test } from "vitest";
import { RunnerBundles } from "./runner-bundles.ts";

test("a runner is sent a bundle once, and again only after it was told to drop it", () => {
  const told: string[] = [];
  const bundles = new RunnerBundles(32 * 100, (message) => {
    if (message.type === "bundle") told.push(`+${message.bundle.id}`);
    if (message.type === "drop-bundle") told.push(`-${message.id}`);
  });
  const sizes = { a: 40, b: 40, c: 40, larger: 1000 };
  for (const id of ["a", "b", "a", "c", "b", "larger", "larger"] as const) {
    bundles.provide({ id, source: new Uint8Array(sizes[id]) });
  }
  expect(told).toEqual(["+a", "+b", "-b", "+c", "-a", "+b", "-c", "-b", "+larger"]);
});
