import { expect, test } from "vitest";
import { IS_FIREFOX } from "./browsers.ts";
import type { PlaygroundPage } from "./playground-page.ts";
import { Suite } from "./suite.ts";

const suite = new Suite();

test("the check underlines a problem, and an input that solves it clears it", async () => {
  const playground = await suite.open();
  await playground.write("Code", "const a = 1;\nreturn a + <stock.count>;");
  await playground.shows("#problems", /Line 2.*unknown block/);
  expect((await playground.page.locator(".cm-lintRange-error").allTextContents()).join("")).toBe("<stock.count>");

  await playground.write("Blocks", '{"Stock": {"count": 2}}');
  await playground.shows("#verdict", "No problems");
  expect(await playground.page.locator(".cm-lintRange-error").count()).toBe(0);
  expect(await playground.text(".reference")).toBe("<stock.count>");
  expect(await playground.page.locator(".tok-keyword").allTextContents()).toEqual(["const", "return"]);
});

async function pick(playground: PlaygroundPage, typed: string, label: string): Promise<void> {
  await playground.page.keyboard.type(typed);
  await playground.page.getByRole("option").filter({ hasText: label }).first().click();
}

test("references complete from the inputs, with one closing bracket", async () => {
  const playground = await suite.open();
  await playground.write("Code", "return [");
  await pick(playground, "<shop.orders[0].reg", "shop.orders[0].region");
  await pick(playground, ", {{TO", "TOKEN");
  expect(await playground.read("Code")).toBe("return [<shop.orders[0].region>, {{TOKEN}}");

  await playground.button("Tool").click();
  await playground.write("Code", "return ");
  await pick(playground, "{{tot", "billing.invoice.total");
  expect(await playground.read("Code")).toBe("return {{billing.invoice.total}}");
});

test("completing inside a reference replaces the rest of it, and nothing else", async () => {
  const playground = await suite.open();
  await playground.write("Code", "return <shop.orders> > 1");
  for (const _ of "orders> > 1") await playground.page.keyboard.press("ArrowLeft");
  await pick(playground, "cur", "shop.currency");
  expect(await playground.read("Code")).toBe("return <shop.currency> > 1");
});

test("the keyboard is enough to indent, run, cancel and leave the editor", async () => {
  const playground = await suite.open();
  const { keyboard } = playground.page;
  const code = suite.upstream.call("/gate/keys");
  await playground.write("Code", code);
  await keyboard.press("Tab");
  await keyboard.press("Control+Enter");
  await suite.upstream.reached("/gate/keys");
  await keyboard.press("Control+.");
  expect(await playground.ending()).toBe("Cancelled");
  expect(await playground.read("Code")).toBe(`  ${code}`);

  await keyboard.type(" <sho");
  await playground.page.getByRole("listbox").waitFor();
  await keyboard.press("Escape");
  const stops = [];
  while (stops.at(-1) !== "Logs" && stops.length < 10) {
    await keyboard.press("Tab");
    stops.push(await playground.focused());
  }
  expect(stops).toEqual(expect.arrayContaining(["Params", "Blocks", "Variables", "Logs"]));
});

test("completing a misspelt block keeps its fields, and completing before a comparison keeps that", async () => {
  const playground = await suite.open();
  const back = async (text: string): Promise<void> => {
    for (const _ of text) await playground.page.keyboard.press("ArrowLeft");
  };
  await playground.write("Code", "return <.orders>");
  await back(".orders>");
  await pick(playground, "sh", "shopobject");
  expect(await playground.read("Code")).toBe("return <shop.orders>");

  await playground.write("Code", "return limit>3");
  await back("limit>3");
  await pick(playground, "<shop.cur", "shop.currency");
  expect(await playground.read("Code")).toBe("return <shop.currency>limit>3");
});

test("a misspelt field is flagged, unless it is in a comment", async () => {
  const playground = await suite.open();
  await playground.write("Code", "// <shop.nothing>\nreturn [<shop.ordrs>, params.reviewAbov];");
  await playground.shows("#verdict", "2 warnings");
  expect(await playground.page.locator(".cm-lintRange-warning").allTextContents()).toEqual(["ordrs", "reviewAbov"]);
  expect(await playground.text("#problems")).toMatch(/Line 2\s+shop has no field "ordrs". Did you mean "orders"\?/);
});

test("the footer says when no sandbox is on", async () => {
  const playground = await suite.open();
  await playground.button("Python").click();
  await playground.shows("#verdict", "sandbox");
  expect(await playground.text("#verdict")).toBe("Needs a sandbox, and this server has none on.");
});

test("an import that needs no sandbox is offered the isolate", async () => {
  const playground = await suite.open();
  await playground.write("Code", "return require('path').basename('/a/b')");
  await playground.shows("#verdict", "An isolate would do.");
  await playground.page.getByLabel("Run in an isolate").check();
  await playground.shows("#verdict", "Runs in an isolate");
  expect(await playground.run()).toMatch(/succeeded/i);
});

test("Python's syntax is checked", async () => {
  const playground = await suite.open();
  await playground.button("Python").click();
  await playground.write("Code", "x = 1\nif x return 2");
  await playground.shows("#verdict", "1 problem");
  expect(await playground.text("#problems")).toMatch(/^Line 2/);
});

test("Python is still chosen after a visit to a profile that lacks it", async () => {
  const playground = await suite.open();
  await playground.button("Python").click();
  const languages = [];
  for (const profile of ["tool", "workflow"]) {
    await playground.page.locator("#profile").selectOption(profile);
    languages.push(await playground.page.locator("#language").inputValue());
  }
  expect(languages).toEqual(["javascript", "python"]);
});

test("an empty APIs pane shows its shape", async () => {
  const playground = await suite.open();
  await playground.button("Agent").click();
  expect(await playground.text("#apis")).toMatch(/"url".*"method".*"headers"/s);
});

// Firefox ESR cannot be told to emulate a colour scheme.
test.skipIf(IS_FIREFOX)("the page follows the system's light or dark", async () => {
  const { page } = await suite.open();
  const brightness = async (colorScheme: "light" | "dark"): Promise<number> => {
    await page.emulateMedia({ colorScheme });
    return Number(/\d+/.exec(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)));
  };
  expect(await brightness("light")).toBeGreaterThan(200);
  expect(await brightness("dark")).toBeLessThan(50);
});

test("a narrow window needs no sideways scrolling", async () => {
  const playground = await suite.open({ viewport: { width: 320, height: 700 } });
  await playground.write("Code", "mine");
  await playground.button("Tool").click();
  expect(await playground.run(`throw new Error("${"long".repeat(99)}")`)).toBe("Failed");
  expect(await playground.sidewaysOverflow()).toBe(0);
});
