import { describe, expect, test } from "vitest";
import { expectRun, useHarness } from "./harness.ts";
import { TOOL_CASES } from "./tool-cases.ts";
import { WORKFLOW_CASES } from "./workflow-cases.ts";

const { run, result } = useHarness();

describe.each(Object.entries({ workflow: WORKFLOW_CASES, tool: TOOL_CASES }))("the %s profile", (_, cases) => {
  test.each(cases)("%s", async (_name, request, expected) => {
    const first = await run(request);
    expectRun(first, expected);
    // The second run finds a warm isolate and a cached script.
    expect({ ...(await run(request)), timings: first.timings }).toEqual(first);
  });
});

test("nothing that a run leaves in its context is seen by the next", async () => {
  const code = `const seen = [globalThis.left, Math.left, Buffer.left, RegExp.$1]; left = Math.left = Buffer.left = 1; /(z)/.test("z"); return seen`;
  for (let round = 0; round < 3; round++) expect(await result({ code })).toEqual([null, null, null, ""]);
});
