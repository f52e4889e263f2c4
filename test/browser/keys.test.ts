import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Suite } from "./suite.ts";

const KEY = "key-for-the-playground-tests";
const suite = new Suite({ API_KEYS: `tester:${KEY}` });

test("the page needs no key, and is served under a strict policy", async () => {
  const policyOf = async (): Promise<string | null> =>
    (await fetch(suite.fnq.url)).headers.get("content-security-policy");
  const policy = await policyOf();
  expect(policy).toContain("default-src 'none'; script-src 'self';");
  expect(policy).not.toMatch(/unsafe|data:|\*/);
  expect(await policyOf(), "a new nonce each time").not.toBe(policy);
});

test("the script is not sent twice", async () => {
  const url = `${suite.fnq.url}/playground/main.js`;
  const first = await fetch(url);
  await first.bytes();
  const again = await fetch(url, { headers: { "if-none-match": first.headers.get("etag") ?? "" } });
  expect([first.status, again.status]).toEqual([200, 304]);
});

test("a run asks for the key, and works with it", async () => {
  const playground = await suite.open();
  expect(await playground.run()).toBe("No outcome");
  expect(await playground.text("#outcome .error-message")).toContain("API key");

  await playground.page.getByLabel("API key").fill(KEY);
  await playground.shows("#verdict", "No problems");
  expect(await playground.page.locator("#outcome .error").isVisible()).toBe(false);
  expect(await playground.run()).toBe("Succeeded");
});

test("the copied command survives a shell, and takes the key from the environment", async () => {
  const playground = await suite.open();
  const awkward = 'it\'s "$HOME" `id` $(id) \\n \\\nJSON\n! é';
  await playground.page.getByLabel("API key").fill(KEY);
  await playground.write("Params", `{"text": ${JSON.stringify(awkward)}, "id": 12345678901234567891}`);
  await playground.write("Code", "return `${params.text}` + '$0';");

  const command = await playground.copyAsCurl();
  expect(command).not.toContain(KEY);
  expect(command).toContain("12345678901234567891");
  const { stdout } = await promisify(execFile)("sh", ["-c", command], {
    env: { PATH: process.env.PATH, FNQ_API_KEY: KEY },
  });
  expect(JSON.parse(stdout)).toMatchObject({ status: "succeeded", result: `${awkward}$0` });
});

test("the copied command asks for the key that the server needs, though none was entered", async () => {
  const playground = await suite.open();
  await playground.shows("#verdict", "API key");
  const command = await playground.copyAsCurl();
  expect(await playground.text("#copy-hint")).toContain("FNQ_API_KEY");
  await expect(promisify(execFile)("sh", ["-c", command], { env: { PATH: process.env.PATH } })).rejects.toMatchObject({
    stderr: expect.stringContaining("FNQ_API_KEY: set it to your API key"),
  });
});
