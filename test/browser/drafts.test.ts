import { expect, test } from "vitest";
import type { PlaygroundPage } from "./playground-page.ts";
import { Suite } from "./suite.ts";

const suite = new Suite();

const draftOf = (playground: PlaygroundPage): Promise<string[]> =>
  Promise.all([playground.read("Code"), playground.read("Params"), playground.page.locator("#profile").inputValue()]);

test("there is a way back from examples, also after a reload", async () => {
  const playground = await suite.open();
  await playground.write("Code", "return params.mine;");
  await playground.write("Params", '{"mine": 7}');
  await playground.run();
  await playground.button("Python").click();
  await playground.button("Agent").click();
  expect(await playground.text("#outcome .status")).toBe("Not run yet");

  await playground.page.reload();
  await playground.button("Back to my draft").click();
  expect(await draftOf(playground)).toEqual(["return params.mine;", '{"mine": 7}', "workflow"]);
  expect([await playground.ending(), await playground.read("Result")]).toEqual(["Succeeded", "7"]);
  expect(await playground.button("Back to my draft").count()).toBe(0);
});

test("undo after loading an example restores every field", async () => {
  const playground = await suite.open();
  await playground.write("Code", "return 'mine';");
  await playground.write("Params", "{ }");
  await playground.button("Agent").click();
  await playground.editor("Code").press("ControlOrMeta+z");
  expect(await draftOf(playground)).toEqual(["return 'mine';", "{ }", "workflow"]);
});

test("going back does not lose an example that was edited", async () => {
  const playground = await suite.open();
  await playground.write("Code", "first");
  await playground.button("Tool").click();
  await playground.write("Code", "second");
  const visited = [];
  for (const _ of [1, 2]) {
    await playground.button("Back to my draft").click();
    visited.push(await playground.read("Code"));
  }
  expect(visited).toEqual(["first", "second"]);
});

test("a run that is still going stays with its own draft", async () => {
  const playground = await suite.open();
  await playground.write("Code", `${suite.upstream.call("/gate/aside")} return "old";`);
  await playground.button("Run").click();
  await playground.shows("#outcome .status", "Running");
  await playground.button("Tool").click();
  suite.upstream.open("/gate/aside");
  expect(await playground.run()).toBe("Succeeded");
  expect(await playground.read("Result")).toContain("X-Signature");

  await playground.button("Back to my draft").click();
  await playground.shows("#outcome .result", '"old"');
});

test("the draft is saved while it is typed, and not only on leaving", async () => {
  const { page } = await suite.open();
  await page.getByLabel("Timeout").fill("4321");
  await expect.poll(() => page.evaluate(() => JSON.stringify(sessionStorage))).toContain("4321");
});

test("a draft with 6 MB of input survives a reload", async () => {
  const playground = await suite.open();
  await playground.editor("Params").press("ControlOrMeta+a");
  await playground.editor("Params").evaluate((editor) => {
    const text = JSON.stringify({ rows: Array(6000).fill("x".repeat(1000)) }, null, 1);
    const clipboardData = { getData: (type: string) => (type === "text/plain" ? text : "") };
    const paste = new Event("paste", { bubbles: true, cancelable: true });
    editor.dispatchEvent(Object.assign(paste, { clipboardData }));
  });
  await playground.write("Code", "return params.rows.length;");
  await playground.page.reload();
  expect(await playground.run()).toBe("Succeeded");
  expect([await playground.read("Result"), await playground.text("#memory")]).toEqual(["6000", ""]);
});

test("a draft that cannot be saved says so", async () => {
  const playground = await suite.open({
    prepare: () => {
      Storage.prototype.setItem = () => {
        throw new DOMException("Full", "QuotaExceededError");
      };
    },
  });
  await playground.shows("#memory", "a reload loses your changes");
  expect(await playground.run()).toBe("Succeeded");
});
