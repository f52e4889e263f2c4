import { expect, test } from "vitest";
import { Suite } from "./suite.ts";

const suite = new Suite({ LOCAL_SANDBOX_ENABLED: "true" });

test.for([
  ["Workflow", "isolate", { currency: "EUR", revenue: { north: 120, south: 840 } }],
  ["Tool", "isolate", { headers: { "X-Signature": expect.stringMatching(/^sha256=[\da-f]{64}$/) } }],
  ["Agent", "isolate", { total: "£41.50" }],
  ["Python", "local", { median: 41, slow: [212] }],
] as const)("the %s example passes the check and runs", async ([name, engine, result]) => {
  const playground = await suite.open();
  await playground.button(name).click();
  await playground.shows("#verdict", engine === "local" ? "Runs in a sandbox" : "Runs in an isolate");
  expect(await playground.run()).toBe("Succeeded");
  expect(JSON.parse(await playground.read("Result"))).toMatchObject(result);
  expect(await playground.text("#outcome .facts")).toMatch(
    new RegExp(`${engine}\\s+queued\\s+[\\d.]+ m?s\\s+run.+CPU`, "s"),
  );
});

test("logs appear while the run goes on, once each, with secrets masked", async () => {
  const playground = await suite.open();
  const code = `console.log("before", {{TOKEN}}); ${suite.upstream.call("/gate/logs")} console.warn("after");`;
  await playground.write("Code", code);
  await playground.button("Run").click();
  await playground.shows("#outcome .logs", "before ***");
  expect(await playground.text("#outcome .status")).toBe("Running");

  suite.upstream.open("/gate/logs");
  expect(await playground.ending()).toBe("Succeeded");
  await playground.shows("#outcome .logs", "after");
  expect(await playground.read("Logs")).toBe("before ***\nWARN: after\n");
  expect(await playground.text("#outcome .result")).toContain("returned nothing");
});

test("yielded values are listed, also when the run then fails", async () => {
  const playground = await suite.open();
  await playground.button("Agent").click();
  expect(await playground.run(`export default async function* () { yield { a: 1 }; yield 2; throw 3; }`)).toBe(
    "Failed",
  );
  await playground.shows("#outcome .yielded", "2");
  expect(await playground.read("Yielded")).toBe('{"a":1}\n2\n');
});

test("a run's calls are listed until the next run", async () => {
  const playground = await suite.open();
  await playground.write("APIs", JSON.stringify({ stock: { url: `http://${suite.upstream.host}/stock` } }));
  await playground.run('await apis.execute("stock"); await fetch("no URL").catch(() => {})');
  expect(await playground.text("#outcome .calls")).toMatch(/2 calls, 1 failed\s+api\s+stock\s+ok.+fetch.+failed/s);
  await playground.run("return 1");
  expect(await playground.page.locator("#outcome .calls").isHidden()).toBe(true);
});

test("a run that prints nothing shows as running, and can be cancelled", async () => {
  const playground = await suite.open();
  await playground.write("Code", suite.upstream.call("/gate/cancel"));
  await playground.button("Run").click();
  await playground.shows("#outcome .status", "Running");
  await playground.button("Cancel").click();
  expect(await playground.ending()).toBe("Cancelled");
  expect(await playground.button("Cancel").isDisabled()).toBe(true);
  expect(await playground.run("return 1")).toBe("Succeeded");
});

test("the timeout applies", async () => {
  const playground = await suite.open();
  await playground.button("Tool").click();
  await playground.page.getByLabel("Timeout").fill("50");
  expect(await playground.run("for (;;) {}")).toBe("Failed");
  expect(await playground.text("#outcome .error-code")).toBe("timeout");
});

test("the failing line is marked until the code changes, and the error leads to it", async () => {
  const playground = await suite.open();
  // The cursor ends up far below the failing line, which has to be brought into view.
  expect(await playground.run(`const a = <shop.nothing>;\n\nreturn a.b;${"\n".repeat(500)}`)).toBe("Failed");
  expect(await playground.text("#outcome .error-name")).toBe("TypeError");
  expect(await playground.text(".failing-line")).toBe("return a.b;");

  await playground.button("Line 3 return a.b;").click();
  await playground.page.keyboard.press("Home");
  await playground.page.keyboard.type("// ");
  expect(await playground.read("Code")).toContain("// return a.b;");
  expect(await playground.page.locator(".failing-line").count()).toBe(0);
});

test("the failing line's mark also goes when an input changes", async () => {
  const playground = await suite.open();
  expect(await playground.run("return params.user.name")).toBe("Failed");
  expect(await playground.page.locator(".failing-line").count()).toBe(1);
  await playground.write("Params", '{"user": {}}');
  expect(await playground.page.locator(".failing-line").count()).toBe(0);
});

test("a run's warnings, and an error's data and cause, are shown", async () => {
  const playground = await suite.open();
  await playground.run("function main() { return 1 }");
  expect(await playground.text("#outcome .warnings")).toContain("main");
  await playground.run('throw Object.assign(new Error("outer", { cause: new RangeError("inner") }), { status: 404 })');
  expect(await playground.text("#outcome .error-details")).toMatch(/"status": 404.*Caused by RangeError inner/s);
  expect(await playground.text("#outcome .warnings")).toBe("");
});

test("TypeScript runs, in every profile", async () => {
  const playground = await suite.open();
  await playground.page.locator("#language").selectOption("typescript");
  for (const profile of ["workflow", "tool"]) {
    await playground.page.locator("#profile").selectOption(profile);
    expect(await playground.run("const limit: number = params.reviewAbove; return limit as number;")).toBe("Succeeded");
    expect(await playground.read("Result")).toBe("500");
  }
});

test("keys that look like numbers keep their order, on the way to Python and back", async () => {
  const playground = await suite.open();
  await playground.button("Python").click();
  await playground.write("Params", '{"ranks": {"30": 1, "4": 2}}');
  await playground.run('return {**params["ranks"], 1: 3}');
  expect(await playground.read("Result")).toBe('{\n  "30": 1,\n  "4": 2,\n  "1": 3\n}');
});

test("markup stays text in logs, results, errors and problems", async () => {
  const playground = await suite.open();
  const markup = "<img src=x class=injected>";
  await playground.write("Blocks", JSON.stringify({ [markup]: 1 }));
  await playground.run(`console.log("${markup}"); return "${markup}";`);
  await playground.shows("#outcome .logs", markup);
  expect(await playground.read("Result")).toBe(`"${markup}"`);

  await playground.run(`throw Object.assign(new Error("${markup}"), { name: "${markup}" });`);
  expect(await playground.text("#outcome .error-message")).toBe(markup);
  await playground.write("Code", "return <missing>;");
  await playground.shows("#problems", markup);
  expect(await playground.page.locator(".injected").count()).toBe(0);
});

test("numbers keep their digits on the way to Python and back", async () => {
  const playground = await suite.open();
  await playground.button("Python").click();
  await playground.write("Params", '{"id": 12345678901234567891, "ratio": 1.0}');
  await playground.run('return [params["id"] + 1, type(params["ratio"]).__name__]');
  expect(await playground.read("Result")).toBe('[\n  12345678901234567892,\n  "float"\n]');
});

test.for([
  ["many lines", 'for (let n = 0; n < 40000; n++) console.log("line", n, "of a long log");'],
  ["one line", 'console.log("word ".repeat(199000));'],
])("a megabyte of logs in %s does not freeze the page", async ([, code]) => {
  const playground = await suite.open();
  const pauses = await playground.page.evaluateHandle(() => {
    const durations = [0];
    let last = performance.now();
    setInterval(() => durations.push(-last + (last = performance.now())), 20);
    return durations;
  });
  expect(await playground.run(`${code} console.log("the end"); return "x".repeat(1e6);`)).toBe("Succeeded");
  await playground.shows("#outcome .logs", /the end|truncated/);
  expect((await playground.read("Logs")).length).toBeLessThan(100_000);
  expect(Math.max(...(await pauses.jsonValue()))).toBeLessThan(2000);
});

test("new logs do not move a reader who has scrolled up", async () => {
  const playground = await suite.open();
  const print = (word: string): string => `for (let n = 0; n < 500; n++) console.log("${word}", n);`;
  await playground.write("Code", print("early") + suite.upstream.call("/gate/scroll") + print("late"));
  await playground.button("Run").click();
  await playground.shows("#outcome .logs", "early 499");
  await playground.page.locator("#outcome .logs").hover();
  await playground.page.mouse.wheel(0, -100_000);
  await playground.shows("#outcome .logs", "early 0");

  suite.upstream.open("/gate/scroll");
  expect(await playground.ending()).toBe("Succeeded");
  await playground.page.evaluate(
    () => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))),
  );
  expect(await playground.read("Logs")).not.toContain("late 499");
  await playground.editor("Logs").press("ControlOrMeta+End");
  await playground.shows("#outcome .logs", "late 499");
});

test("broken JSON is named, and nothing is sent", async () => {
  const playground = await suite.open();
  await playground.write("Params", "{ oops");
  expect(await playground.run(suite.upstream.call("/never"))).toBe("No outcome");
  expect(await playground.text("#outcome .error-message")).toMatch(/^Params: /);
  expect(await playground.focused()).toBe("Params");
  expect(suite.upstream.count("/never")).toBe(0);

  await playground.write("Params", "{}");
  await playground.shows("#outcome .status", "Not run yet");
});

test("a refusal shows the API's reason", async () => {
  const playground = await suite.open();
  await playground.write("Variables", '{"NESTED": {}}');
  expect(await playground.run()).toBe("No outcome");
  expect(await playground.text("#outcome .error-message")).toContain("env.NESTED");
});
