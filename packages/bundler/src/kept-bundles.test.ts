import { MiB } from "@fnq/protocol";
import { expect, test } from "vitest";
import { KeptBundles } from "./kept-bundles.ts";

test("the tenant that keeps most gives way, with what it has not used for longest", () => {
  const kept = new KeptBundles(4.5 * MiB);
  const add = (id: string, tenant: string) => kept.add(id, { id, source: new Uint8Array(MiB) }, tenant);
  add("quiet", "quiet");
  for (const id of ["a", "b", "c", "d", "e"]) {
    add(id, "heavy");
    kept.get("a");
  }
  expect(["quiet", "a", "b", "c", "d", "e"].filter((id) => kept.get(id))).toEqual(["quiet", "a", "d", "e"]);
});
