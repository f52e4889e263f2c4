import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Env, ROOT, startFnq } from "./harness/fnq.ts";
import { Cleanup, freePort } from "./harness/processes.ts";

const cleanup = new Cleanup();
let env: Env;

beforeAll(async () => {
  const port = await freePort();
  const { url } = await startFnq(cleanup, "dev", { EGRESS_ALLOWLIST: `127.0.0.1:${port}` });
  env = { FNQ_URL: url, EXAMPLE_PORT: String(port) };
});
afterAll(() => cleanup.close());

async function runExample(name: string, overrides: Env = {}): Promise<unknown> {
  const args = ["--conditions=fnq-source", "examples/main.ts", name];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT, env: { ...env, ...overrides } });
  return JSON.parse(stdout);
}

test("the pipeline converts, rejects and summarises readings", async () => {
  expect(await runExample("pipeline")).toEqual({
    stations: { harbour: { low: 11.5, mean: 13.3, high: 15 }, ridge: { low: -2, mean: 1.5, high: 5 } },
    rejected: 2,
  });
});

test("the business logic gives each member a tier of their own", async () => {
  expect(await runExample("business-logic")).toEqual([
    { member: "member-1", score: 100, tier: "champion", message: "Your next month is free." },
    { member: "member-2", score: 59, tier: "regular", message: "26 points to the next tier." },
    { member: "member-3", score: 1, tier: "casual", message: "49 points to the next tier." },
  ]);
});

test("the validation saves the good form, tidied, and not the bad one", async () => {
  expect(await runExample("validation")).toEqual({
    replies: [
      { number: 1 },
      { problems: { name: "must have 1 to 80 characters", email: "is not an address", seats: "must be 1 to 8" } },
    ],
    saved: [{ name: 'The "Early Birds" choir', email: "choir@example.com", seats: 6 }],
  });
});

test("the agent loop mends its code, and credits the one late order once", async () => {
  expect(await runExample("agent-loop")).toEqual({
    result: { checked: 3, credited: ["A-2"] },
    credits: [{ order: "A-2", amount: 12.5 }],
    failures: ['Line 3: There is no tool named "track". Known tools: findOrders, trackParcel, giveCredit.'],
  });
});

test("a service that the allowlist does not name fails in one line that says so", async () => {
  await expect(runExample("pipeline", { EXAMPLE_PORT: String(await freePort()) })).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^.*EGRESS_ALLOWLIST.*\n$/),
  });
});
