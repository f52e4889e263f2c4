import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import type { Request } from "../../executor/test/harness.ts";

export { containing, expectRun, failsWith, gives, useHarness, useServer } from "../../executor/test/harness.ts";

/** A folder that lasts for the test file. */
export function useFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "fnq-test-")));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const inIsolate = (code: string, ...packages: string[]): Request => ({ engine: "isolate", code, packages });
