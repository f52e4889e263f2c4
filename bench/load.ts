// The load shares its cores with what it measures, so it uses bare sockets: fetch would cost as much as a run.
import { connect } from "node:net";

export interface Load {
  url: string;
  callers: number;
  /** The JSON of the nth request. */
  body(n: number): string;
  path?: string;
  /** Further headers of the nth request, each with its line break. */
  headers?(n: number): string;
  /** What the start of every answer must match, if not a success. */
  expected?: RegExp;
  /** It stops at whichever comes first. */
  seconds?: number;
  requests?: number;
}

export interface Figures {
  requests: number;
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
  /** CPU for each request, where it was measured: the API's and worker's, the engines', and Redis's. */
  cpuMicros?: number[];
}

const SUCCESS = /"status":"succeeded"|"success":true/;
const START_BYTES = 1000;
/** Ends an answer that has no content-length. JSON holds no raw line break, so it cannot come earlier. */
const LAST_CHUNK = "\r\n0\r\n\r\n";
let lastRequest = 0;

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)] ?? NaN;
}

export function figuresOf(times: number[], elapsedMs: number): Figures {
  const perSecond = (times.length * 1000) / elapsedMs;
  return { requests: times.length, perSecond, p50Ms: percentile(times, 0.5), p99Ms: percentile(times, 0.99) };
}

/** One connection, with one request at a time. Resolves to the start of each answer. */
function openCaller(
  url: string,
  path: string,
): { post(body: string, headers?: string): Promise<string>; close(): void } {
  const { hostname, port, host } = new URL(url);
  const socket = connect({ host: hostname, port: Number(port), noDelay: true });
  let answer = Promise.withResolvers<string>();
  let [start, end, received] = ["", "", 0];
  socket.on("error", (error) => answer.reject(error));
  socket.on("data", (chunk: Buffer) => {
    start += chunk.toString("latin1", 0, START_BYTES - start.length);
    end = (end + chunk.subarray(-LAST_CHUNK.length).toString("latin1")).slice(-LAST_CHUNK.length);
    received += chunk.length;
    const length = /content-length: (\d+)/i.exec(start)?.[1];
    if (length ? received < start.indexOf("\r\n\r\n") + 4 + Number(length) : end !== LAST_CHUNK) return;
    answer.resolve(start);
    [start, end, received] = ["", "", 0];
  });
  return {
    post(body, headers = "") {
      answer = Promise.withResolvers();
      const head = `POST ${path} HTTP/1.1\r\nhost: ${host}\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}`;
      socket.write(`${head}\r\n${headers}\r\n${body}`);
      return answer.promise;
    },
    close: () => socket.destroy(),
  };
}

/** Has each caller make one call after another. */
export async function repeat(
  callers: ((n: number) => Promise<unknown>)[],
  { seconds = Infinity, requests = Infinity },
): Promise<Figures> {
  const times: number[] = [];
  const startedAt = performance.now();
  let started = 0;
  const keepCalling = async (call: (n: number) => Promise<unknown>): Promise<void> => {
    for (let from = startedAt; from - startedAt < seconds * 1000 && started++ < requests; from = performance.now()) {
      await call(++lastRequest);
      times.push(performance.now() - from);
    }
  };
  await Promise.all(callers.map(keepCalling));
  return figuresOf(times, performance.now() - startedAt);
}

/** Rejects if any run does not end as expected, as the figure would mean nothing. */
export async function drive(load: Load): Promise<Figures> {
  const { url, callers, body, path = "/v1/runs", headers, expected = SUCCESS, ...limits } = load;
  const connections = Array.from({ length: callers }, () => openCaller(url, path));
  const calls = connections.map(({ post }) => async (n: number) => {
    const answer = await post(body(n), headers?.(n));
    if (!expected.test(answer)) throw new Error(`A run did not end as it should: ${answer}`);
  });
  try {
    return await repeat(calls, limits);
  } finally {
    for (const { close } of connections) close();
  }
}
