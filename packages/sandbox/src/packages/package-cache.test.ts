import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, readdir, rm, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { type Fill, PackageCache } from "./package-cache.ts";

const { signal } = new AbortController();
const hundredBytes: Fill = (files) => writeFile(join(files, "file"), Buffer.alloc(100)).then(() => 100);
let folder: string;

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "fnq-test-"));
  return () => rm(folder, { recursive: true });
});

test("over the bound, the sets that no worker holds go, the longest unused first", async () => {
  const [ours, theirs] = [new PackageCache(folder, 300, undefined), new PackageCache(folder, 300, undefined)];
  const sets = [await theirs.hold("held", hundredBytes, signal)];
  for (const [age, name] of ["oldest", "older", "new"].entries()) {
    const set = await ours.hold(name, hundredBytes, signal);
    await utimes(join(set.folder, ".."), age + 1, age + 1);
    await set.release();
    sets.push(set);
    await utimes(join(sets[0]?.folder ?? "", ".."), 0.5, 0.5);
  }
  expect(sets.map((set) => existsSync(set.folder))).toEqual([true, false, true, true]);
  await sets[0]?.release();
});

test("a failed install is not kept, and a dead worker's is cleared away", async () => {
  const cache = new PackageCache(folder, 1000, undefined);
  await expect(cache.hold("set", () => Promise.reject(new Error("broken")), signal)).rejects.toThrow("broken");
  await mkdir(join(folder, "work/dead.1"));
  await writeFile(join(folder, "claims/dead.1"), "");
  await utimes(join(folder, "claims/dead.1"), 1, 1);
  const fill = vi.fn(hundredBytes);
  await (await cache.hold("set", fill, signal)).release();
  expect([fill.mock.calls.length, await readdir(join(folder, "work")), await readdir(join(folder, "claims"))]).toEqual([
    1,
    [],
    [],
  ]);
});

test("a folder that others can write to is refused", async () => {
  await chmod(folder, 0o777);
  await expect(new PackageCache(folder, 1, undefined).hold("set", hundredBytes, signal)).rejects.toThrow(
    "SANDBOX_CACHE_DIR",
  );
});
