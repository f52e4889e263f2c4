import { afterAll, expect, test } from "vitest";
import { startFnq } from "../harness/fnq.ts";
import { Cleanup } from "../harness/processes.ts";
import { ScriptedModel } from "../harness/scripted-model.ts";
import { Suite } from "./suite.ts";

const cleanup = new Cleanup();
const model = await ScriptedModel.start(cleanup);
const suite = new Suite(model.env);
afterAll(() => cleanup.close());

async function openWand(prompt: string) {
  const playground = await suite.open();
  await playground.write("Code", "return 'mine';");
  await playground.write("Params", '{"price": 21}');
  await playground.button("Wand").click();
  await playground.page.keyboard.type(prompt);
  return playground;
}

const task = () => model.asked[0]?.messages[1]?.content;

test("the wand writes a function that runs, and one undo brings the earlier code back", async () => {
  const playground = await openWand("double the price");
  model.script("```js\nreturn params.price * 2;\n```");
  await playground.page.keyboard.press("Enter");
  await playground.shows("#wand-status", "Written");
  expect(task()).toMatch(/price: number.*double the price/s);
  expect(task()).not.toContain("mine");

  await playground.page.keyboard.press("ControlOrMeta+z");
  expect(await playground.read("Code")).toBe("return 'mine';");
  await playground.page.keyboard.press("ControlOrMeta+Shift+Z");
  expect([await playground.run(), await playground.read("Result")]).toEqual(["Succeeded", "42"]);
});

test("a change sends the code, and a failure of the model leaves it alone", async () => {
  const playground = await openWand("shout");
  model.script((response) => response.writeHead(500).end("no such model"));
  await playground.button("Change code").click();
  await playground.shows("#wand-status", "no such model");
  expect([model.asked.length, task()]).toEqual([1, expect.stringContaining("return 'mine';")]);
  expect([await playground.read("Code"), await playground.text("#connection")]).toEqual(["return 'mine';", ""]);
});

test.each(["Stop", "Agent"])("%s drops the request in progress", async (button) => {
  const playground = await openWand("anything");
  model.script(() => {});
  await playground.button("Write").click();
  await model.reached();
  await playground.button(button).click();
  await model.asked[0]?.closed;
  expect(await playground.text("#wand-status")).toBe("");
});

test("a server with no model has no wand", async () => {
  const playground = await suite.open({}, (await startFnq(cleanup, "dev")).url);
  await playground.shows("#verdict", "No problems");
  expect(await playground.button("Wand").count()).toBe(0);
});
