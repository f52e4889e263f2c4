import { afterAll, beforeAll, expect, test } from "vitest";
import { Cli, cli } from "./harness/cli.ts";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";

const cleanup = new Cleanup();
let api: Http;

beforeAll(async () => {
  api = new Http((await startFnq(cleanup, "dev")).url);
});
afterAll(() => cleanup.close());

const runs = (...args: string[]) => cli(["runs", "--url", api.url, ...args]);
const idsIn = (stdout: string): string[] => stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line).id] : []));

test("it lists the runs that match, newest first, each on one line of plain text", async () => {
  const labels = { tenant: "shop", workflow: { id: "w1" } };
  const fine = await api.run({ ...labels, code: "return 1" });
  const failed = await api.run({ ...labels, name: "step", code: '\nthrow new Error("two\\nlines \\x1b[2J")' });
  await api.run({ tenant: "other", code: "throw 1" });

  const { status, stdout } = await runs("--tenant", "shop");
  expect([
    status,
    ...stdout
      .trimEnd()
      .split("\n")
      .map((line) => line.split(/ {2,}/)),
  ]).toEqual([
    0,
    ["ENDED", "ID", "STATUS", "TIME", "TENANT", "WORKFLOW", "NAME", "ERROR"],
    [
      expect.any(String),
      failed.id,
      "failed",
      expect.any(String),
      "shop",
      "w1",
      "step",
      "runtime_error at line 2: two lines",
      "[2J",
    ],
    [expect.any(String), fine.id, "succeeded", expect.any(String), "shop", "w1", "-"],
  ]);
  expect(idsIn((await runs("--workflow", "w1", "--status", "failed", "--json")).stdout)).toEqual([failed.id]);
  expect(await runs("--tenant", "nobody")).toEqual({ status: 0, stdout: "", stderr: "No finished runs were found.\n" });
});

test("--limit may be more than a page", async () => {
  await api.batch({ tenant: "many", code: "", items: Array.from({ length: 1100 }, () => ({})) });
  const { stdout } = await runs("--tenant", "many", "--limit", "1050", "--json");
  expect(new Set(idsIn(stdout)).size).toBe(1050);
});

test("--follow prints the latest, oldest first, and then each match as it ends", async () => {
  const run = async (tenant: string): Promise<string> => (await api.run({ tenant, code: "" })).id;
  const ids = [await run("live"), await run("live"), await run("live")].slice(1);
  const following = new Cli(["runs", "--url", api.url, "--tenant", "live", "-n", "2", "--follow", "--json"]);
  cleanup.add(() => void following.child.kill());
  let printed = "";
  following.child.stdout.on("data", (text: string) => (printed += text));
  await expect.poll(() => idsIn(printed), { timeout: 20_000 }).toEqual(ids);
  await run("other");
  ids.push(await run("live"));
  await expect.poll(() => idsIn(printed), { timeout: 20_000 }).toEqual(ids);
});

test("a bad filter, and a server without history, are each told in one line", async () => {
  const { url } = await startFnq(cleanup, "dev", { HISTORY_ENABLED: "false" });
  const results = await Promise.all([
    runs("--status", "lost"),
    runs("--limit", "0"),
    cli(["runs", "--url", url, "-f"]),
  ]);
  expect(results).toMatchObject(
    [/^fnq: .*--status.*succeeded.*\n$/, /^fnq: .*--limit.*1 or more.*\n$/, /^fnq: .*HISTORY_ENABLED.*\n$/].map(
      (line) => ({
        status: 2,
        stderr: expect.stringMatching(line),
      }),
    ),
  );
});
