import { expect, test } from "vitest";
import { Http } from "../harness/http.ts";
import type { PlaygroundPage } from "./playground-page.ts";
import { Suite } from "./suite.ts";

const suite = new Suite();

/** Starts a run that logs, waits at a gate, and logs again. Resolves to its id once it is waiting. */
async function startRun(playground: PlaygroundPage, gate: string): Promise<string> {
  await playground.write("Code", `console.log("one"); ${suite.upstream.call(gate)} console.log("two"); return 3;`);
  await playground.button("Run").click();
  await playground.shows("#outcome .logs", "one");
  return playground.text("#outcome .run-id dd");
}

test("after a reload, the page picks its run up again and can cancel it", async () => {
  const playground = await suite.open();
  const id = await startRun(playground, "/gate/reload");
  await playground.page.reload();
  await playground.shows("#outcome .logs", "one");
  expect(await playground.text("#outcome .run-id dd")).toBe(id);
  await playground.button("Cancel").click();
  expect(await playground.ending()).toBe("Cancelled");
  expect((await new Http(suite.fnq.url).get(id)).status).toBe("cancelled");
});

test("a run is followed across a cut connection, however many requests fail", async () => {
  const [playground, network] = await suite.openThroughProxy();
  await startRun(playground, "/gate/cut");
  network.cut();
  await playground.shows("#connection", "Cannot reach fnq");
  for (const _ of [1, 2, 3, 4]) {
    await playground.page.waitForEvent("requestfailed", (request) => request.url().endsWith("/events"));
  }
  expect(await playground.text("#outcome .status")).toBe("Running");

  suite.upstream.open("/gate/cut");
  network.restore();
  expect(await playground.ending()).toBe("Succeeded");
  await playground.shows("#outcome .logs", "two");
  expect(await playground.read("Logs")).toBe("one\ntwo\n");
  await playground.stopsShowing("#connection", "fnq");
});

test("a server that has gone is named as the cause, until it is back", async () => {
  const [playground, network] = await suite.openThroughProxy();
  network.cut();
  expect(await playground.run("return 1")).toBe("No outcome");
  expect(await playground.text("#outcome .error-message")).toMatch(/Cannot reach fnq at http/);
  await playground.shows("#verdict", "Cannot reach fnq");

  network.restore();
  await playground.shows("#verdict", "No problems");
  expect([await playground.text("#outcome .status"), await playground.text("#connection")]).toEqual([
    "Not run yet",
    "",
  ]);
});

test("a server that hangs is not said to have queued the run, and Cancel gives up on it", async () => {
  const [playground, network] = await suite.openThroughProxy();
  await playground.shows("#verdict", "No problems");
  network.hang();
  await playground.button("Run").click();
  expect(await playground.text("#outcome .status")).toBe("Sending");
  await playground.button("Cancel").click();
  expect(await playground.text("#outcome .status")).toBe("Cancelling");
  await playground.shows("#connection", /not answering|Cannot reach/);
  expect(await playground.ending()).toBe("No outcome");
  expect(await playground.text("#outcome .error-message")).toContain("did not confirm");
});
