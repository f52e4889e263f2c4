import { type Batch, type FeedPage, Fnq } from "@fnq/client";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Cleanup } from "./harness/processes.ts";
import { FaultyProxy } from "./harness/proxy.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
let upstream: Upstream;
let url: string;
let fnq: Fnq;

beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  ({ url } = await startFnq(cleanup, "dev", { EGRESS_ALLOWLIST: upstream.host }));
  fnq = new Fnq({ url });
});
afterAll(() => cleanup.close());

const numbered = (length: number) => Array.from({ length }, (_, n) => ({ params: { n } }));
const idsIn = (page: FeedPage | void): string[] => page?.runs.map(({ id }) => id) ?? [];

test("the listing is filtered and paged, and usage adds up", async () => {
  const tenant = "a&b c";
  const ids = [];
  for (const code of ["throw 1", "return 1", "throw 2"]) ids.push((await fnq.run({ code, tenant })).id);
  const first = await fnq.list({ tenant, status: "failed", limit: 1 });
  const second = await fnq.list({ tenant, status: "failed", before: first.next });
  expect([first.runs, second.runs, second.next]).toMatchObject([[{ id: ids[2] }], [{ id: ids[0] }], undefined]);

  const usage = await fnq.usage({ tenant });
  expect(usage.reduce((sum, { failed }) => sum + failed, 0)).toBe(2);
  expect(await fnq.usage({ tenant, to: "2020-01-01" })).toEqual([]);
});

test("the feed gives each run once across a broken connection, and resumes from a stored cursor", async () => {
  const proxy = await FaultyProxy.start(cleanup, Number(new URL(url).port));
  const feed = new Fnq({ url: `http://127.0.0.1:${proxy.port}` }).feed({ after: "now" });
  expect(idsIn((await feed.next()).value)).toEqual([]);

  proxy.passes = () => {
    proxy.passes = () => true;
    proxy.cut();
    return false;
  };
  const waiting = feed.next();
  const first = await fnq.run({ code: "" });
  const { value: page } = await waiting;
  expect(idsIn(page)).toEqual([first.id]);

  const second = await fnq.run({ code: "" });
  expect(idsIn((await feed.next()).value)).toEqual([second.id]);
  expect(idsIn((await fnq.feed({ after: page?.next }).next()).value)).toEqual([second.id]);
});

test("a batch's progress is followed to its end, and its runs come in order", async () => {
  const code = `if (params.n === 1) { ${upstream.call("/gate/progress")} throw 1 } return params.n`;
  const { id } = await fnq.submitBatch({ code, items: numbered(450) });
  const runs = Array.fromAsync(fnq.batchRuns(id));
  const seen: Batch[] = [];
  for await (const batch of fnq.batchProgress(id)) {
    seen.push(batch);
    if (batch.succeeded === 449) upstream.open("/gate/progress");
  }
  expect(seen.slice(-2)).toMatchObject([{ finished: false }, { id, total: 450, failed: 1, finished: true }]);
  expect(await runs).toMatchObject(
    numbered(450).map(({ params: { n } }) => (n === 1 ? { status: "failed" } : { result: n })),
  );
  expect(await fnq.batchPage(id, { offset: 448, limit: 5 })).toMatchObject([{ result: 448 }, { result: 449 }]);
});

test("a batch is cancelled by its id", async () => {
  const { id } = await fnq.submitBatch({ code: upstream.call("/gate/never"), items: numbered(5), concurrency: 1 });
  await fnq.cancelBatch(id);
  expect((await Array.fromAsync(fnq.batchProgress(id))).at(-1)).toMatchObject({ cancelled: 5, finished: true });
});
