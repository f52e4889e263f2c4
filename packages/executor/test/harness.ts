// Runs requests on a real Executor, as a worker would, and offers servers on loopback for them to call.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { type Declined, type LoadedRun, Stop } from "@fnq/engine";
import { type Outcome, type Run, runJson } from "@fnq/protocol";
import type { RunRequest } from "@fnq/protocol/schema";
import { readRunRequest } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import { afterAll, expect } from "vitest";
import { type RunHooks, Executor, type ExecutorObserver } from "../src/index.ts";

export type Request = Omit<RunRequest, "code"> & { code: string };

export interface Harness {
  executor: Executor;
  load(request: Request): LoadedRun;
  /** With `startBy`, the run counts as one from a queue, and may be declined. */
  execute(request: Request, hooks?: Partial<RunHooks>, startBy?: number): Promise<Outcome | Declined>;
  run(request: Request, hooks?: Partial<RunHooks>): Promise<Run>;
  /** The result of a run that must succeed. */
  result(request: Request): Promise<unknown>;
}

/** The caller closes its executor. */
export function startHarness(environment: Record<string, string> = {}, observer?: ExecutorObserver): Harness {
  // Nothing is reachable unless a test names its own server.
  const settings = readSettings({ EGRESS_ALLOWLIST: "", RUNNER_PROCESSES: "1", ...environment });
  const executor = new Executor(settings, observer);
  const load = (request: Request): LoadedRun => {
    const { tenant = "", spec, input, credentials } = readRunRequest(JSON.stringify(request), settings);
    return { tenant, spec, inputs: [input], credentials };
  };
  const execute: Harness["execute"] = (request, hooks, startBy) =>
    executor.execute({ ...load(request), startBy }, { stop: new Stop(), ...hooks });
  const run: Harness["run"] = async (request, hooks) => {
    const loaded = load(request);
    const outcome = await executor.execute(loaded, { stop: new Stop(), ...hooks });
    const facts = { id: "test", timeoutMs: loaded.spec.timeoutMs, attempts: 1, queuedMs: 0 };
    // Without its dates, a run can be compared with another.
    return { ...JSON.parse(runJson(facts, outcome)), createdAt: undefined, endedAt: undefined } as Run;
  };
  const result: Harness["result"] = async (request) => {
    const finished = await run(request);
    expect(finished.error).toBeUndefined();
    return finished.result;
  };
  return { executor, load, execute, run, result };
}

/** A harness that lasts for the test file. */
export function useHarness(environment?: Record<string, string>): Harness {
  const harness = startHarness(environment);
  afterAll(() => harness.executor.close());
  return harness;
}

/** One row of a table: a request, and what its run must hold. A `result` is compared whole, the rest in part. */
export type Case = [name: string, request: Request, expected: Record<string, unknown>];

export const gives = (result: unknown, more?: object): Case[2] => ({ status: "succeeded", result, ...more });

export const failsWith = (code: string, error?: object, more?: object): Case[2] => ({
  status: "failed",
  error: { code, ...error },
  ...more,
});

export const containing = (text: string | RegExp): unknown =>
  typeof text === "string" ? expect.stringContaining(text) : expect.stringMatching(text);

export function expectRun(run: Run, { result, ...expected }: Case[2]): void {
  if (expected.status === "succeeded") expect(run.error).toBeUndefined();
  expect(run).toMatchObject(expected);
  expect(run.result).toEqual(result);
}

export type Route = (response: ServerResponse, query: URLSearchParams, request: IncomingMessage) => unknown;

export interface TestServer {
  url: string;
  /** As the allowlist names it. */
  host: string;
  /** The path and query of each request so far. */
  seen: string[];
}

/** A server that lasts for the test file. A path with no route answers with the request, as JSON. */
export async function useServer(routes: Record<string, Route> = {}): Promise<TestServer> {
  const seen: string[] = [];
  const server = createServer(async (request, response) => {
    const { method, url = "", headers } = request;
    seen.push(url);
    const body = String(await buffer(request).catch(() => ""));
    const { pathname, searchParams } = new URL(url, "http://server");
    const route = routes[pathname];
    if (route) route(response, searchParams, request);
    else response.setHeader("content-type", "application/json").end(JSON.stringify({ method, url, headers, body }));
  });
  afterAll(() => void server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url: `http://${host}`, host, seen };
}

export const redirect: Route = (response, query) =>
  response.writeHead(Number(query.get("status") ?? 302), { location: query.get("to") ?? "" }).end();
