// Runs the examples in the README and the manual. CONTRIBUTING.md says how to mark one.
import { execFile } from "node:child_process";
import { existsSync, globSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ROOT, startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { type Fence, Markdown } from "./harness/markdown.ts";
import { Cleanup } from "./harness/processes.ts";

const DOCUMENTED_URL = "http://127.0.0.1:8080";
const LANGUAGES: Record<string, string> = { js: "javascript", python: "python" };
const ROLES = ["given", "result", "output"];

/** A fence marked `run`, with the `json ROLE` fences that follow it. */
interface Example extends Fence {
  where: string;
  parts: Map<string, string>;
}

const pages = globSync(["*.md", "{docs,examples}/**/*.md"], { cwd: ROOT }).sort();
const examples: Example[] = [];
const strays: string[] = [];

for (const page of pages) {
  let open: Example | undefined;
  for (const fence of new Markdown(join(ROOT, page)).fences()) {
    const [, role = ""] = fence.info;
    const where = `${page}:${fence.line}`;
    if (role === "run") examples.push((open = { ...fence, where, parts: new Map() }));
    else if (!ROLES.includes(role)) open = undefined;
    else if (open && !open.parts.has(role)) open.parts.set(role, fence.text);
    else strays.push(where);
  }
}

function part({ parts }: Example, role: string): unknown {
  const text = parts.get(role);
  if (text === undefined) throw new Error(`The example must be followed by a fence "json ${role}".`);
  return JSON.parse(text);
}

/** Drops what differs from one run to the next. The `id` of a result is data, and stays. */
function repeatable(answer: unknown): unknown {
  const {
    id: _id,
    createdAt: _createdAt,
    endedAt: _endedAt,
    timings: _timings,
    runs,
    ...rest
  } = answer as Record<string, unknown>;
  return Array.isArray(runs) ? { ...rest, runs: runs.map(repeatable) } : rest;
}

describe("examples", () => {
  const cleanup = new Cleanup();
  let http: Http;
  beforeAll(async () => {
    http = new Http((await startFnq(cleanup, "dev", { LOCAL_SANDBOX_ENABLED: "true" })).url);
  });
  afterAll(() => cleanup.close());

  test("are found, and every expected value belongs to one", () => {
    expect(examples).not.toEqual([]);
    expect(strays).toEqual([]);
  });

  test.for(examples.filter(({ info }) => info[0] !== "sh"))("the function at $where", async (example) => {
    const [language = "", , ...options] = example.info;
    const run = await http.run({
      language: LANGUAGES[language] ?? language,
      code: example.text,
      ...Object.fromEntries(options.map((option) => option.split("="))),
      ...(example.parts.has("given") ? (part(example, "given") as object) : {}),
    });
    expect(run.error).toBeUndefined();
    expect(run.result).toEqual(part(example, "result"));
  });

  test.for(examples.filter(({ info }) => info[0] === "sh"))("the command at $where", async (example) => {
    // Without this address there is nothing to substitute, and the command would miss this server.
    expect(example.text).toContain(DOCUMENTED_URL);
    const command = example.text.replaceAll(DOCUMENTED_URL, http.url);
    const { stdout } = await promisify(execFile)("sh", ["-ec", command], {
      cwd: cleanup.tempDir(),
      env: { PATH: process.env.PATH },
    });
    expect(repeatable(JSON.parse(stdout))).toEqual(repeatable(part(example, "output")));
  });
});

function resolves(page: string, link: string): boolean {
  const [path = "", anchor] = link.split("#").map(decodeURIComponent);
  const target = path ? join(ROOT, dirname(page), path) : join(ROOT, page);
  if (!existsSync(target)) return false;
  return !anchor || !target.endsWith(".md") || new Markdown(target).anchors().includes(anchor);
}

test.for(pages)("the relative links of %s resolve", (page) => {
  const relative = new Markdown(join(ROOT, page)).links().filter((link) => !/^[a-z]+:/i.test(link));
  expect(relative.filter((link) => !resolves(page, link))).toEqual([]);
});
