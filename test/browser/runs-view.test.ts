import { expect, test } from "vitest";
import { Http } from "../harness/http.ts";
import type { PlaygroundPage } from "./playground-page.ts";
import { Suite } from "./suite.ts";

const KEY = "key-for-the-runs-view-tests";
const suite = new Suite({ API_KEYS: `tester:${KEY}`, RESULT_TTL_MS: "8000" });
const api = (): Http => new Http(suite.fnq.url, { authorization: `Bearer ${KEY}` });
const POLL = { timeout: 15_000 };

async function openRuns(tenant: string, opened?: PlaygroundPage): Promise<PlaygroundPage> {
  const playground = opened ?? (await suite.open());
  await playground.page.getByLabel("API key").fill(KEY);
  await playground.page.getByRole("link", { name: "Runs" }).click();
  await playground.page.locator("#filter-tenant").fill(tenant);
  await playground.shows("#usage-title", tenant);
  return playground;
}

/** The names of the runs in the table. */
const namesIn = ({ page }: PlaygroundPage): Promise<string[]> =>
  page.locator("#run-rows tbody td:nth-child(5)").allTextContents();

const run = (tenant: string, name: string, code = "", workflow = "w") =>
  api().run({ tenant, name, code, workflow: { id: workflow }, metadata: { [name]: name } });

test("runs are filtered by tenant, status and workflow, and a reload keeps the filter", async () => {
  await run("shop", "fine");
  await run("shop", "bad", "throw 1");
  await run("shop", "elsewhere", "throw 1", "w2");
  await run("other", "foreign", "throw 1");
  const playground = await openRuns("shop");
  await expect.poll(() => namesIn(playground), POLL).toEqual(["elsewhere", "bad", "fine"]);
  await playground.shows("#usage-total", "3 runs, 2 failed");
  expect(await playground.page.locator("#chart-days li:has(.failures)").first().getAttribute("title")).toContain(
    "failed",
  );

  await playground.page.locator("#filter-status").selectOption("failed");
  await playground.page.locator("#filter-workflow").fill("w");
  await expect.poll(() => namesIn(playground), POLL).toEqual(["bad"]);
  await playground.page.reload();
  await expect.poll(() => namesIn(playground), POLL).toEqual(["bad"]);
});

test("the table and the chart follow live, also across a cut connection", async () => {
  const [opened, network] = await suite.openThroughProxy();
  const playground = await openRuns("live", opened);
  await playground.shows("#listing-note", "No finished run matches");
  await run("other", "foreign");
  await run("live", "first");
  await expect.poll(() => namesIn(playground), POLL).toEqual(["first"]);

  network.cut();
  await playground.shows("#connection", "Cannot reach fnq");
  await run("live", "second");
  network.restore();
  await expect.poll(() => namesIn(playground), POLL).toEqual(["second", "first"]);
  await playground.shows("#usage-total", "2 runs");
});

test("a run opens with its logs and result while they are kept, and its error after that", async () => {
  const playground = await openRuns("help");
  const { id } = await run("help", "bad", 'console.log("trying");\nthrow new RangeError("too far")');
  await run("help", "fine", "return [7]");
  const open = (name: string): Promise<void> => playground.page.getByRole("cell", { name, exact: true }).click();
  await open("fine");
  await playground.shows("#opened-run .result", /\[\s*7\s*\]/);
  await open("bad");
  await playground.shows("#opened-run .logs", "trying");

  const status = async (): Promise<number> => (await api().call("GET", `/v1/runs/${id}`)).status;
  await expect.poll(status, { timeout: 20_000, interval: 500 }).toBe(404);
  await open("bad");
  await playground.shows("#opened-run .logs", "No longer kept");
  expect(await playground.text("#opened-run .error")).toMatch(/RangeError.*too far.*Line 2/s);
});

test("older runs are a click away", async () => {
  await api().batch({ tenant: "many", code: "", items: Array.from({ length: 130 }, () => ({})) });
  const playground = await openRuns("many");
  await playground.button("Show older runs").click();
  await expect.poll(async () => (await namesIn(playground)).length, POLL).toBe(130);
  expect(await playground.button("Show older runs").count()).toBe(0);
});

test("markup stays text, and long text does not widen a narrow window", async () => {
  const markup = `<img src=x class=injected>${"x".repeat(150)}`;
  await run(markup, markup, `console.log("${markup}"); throw new Error("${markup}")`, markup);
  const playground = await openRuns(markup, await suite.open({ viewport: { width: 320, height: 700 } }));
  await playground.page.locator("#run-rows tbody button").click();
  await playground.shows("#opened-run .logs", markup);
  expect(await namesIn(playground)).toEqual([markup]);
  expect(await playground.page.locator(".injected").count()).toBe(0);
  expect(await playground.sidewaysOverflow()).toBe(0);
});

test("it asks for the key, and goes on once it has one", async () => {
  await run("keyed", "seen");
  const playground = await suite.open();
  await playground.page.getByRole("link", { name: "Runs" }).click();
  await playground.shows("#listing-note", "API key");
  await playground.page.getByLabel("API key").fill(KEY);
  await playground.shows("#run-rows", "seen");
  expect(await playground.text("#listing-note")).toBe("");
});
