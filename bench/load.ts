// The load shares its cores with what it measures, so it uses bare sockets: fetch would cost as much as a run.
import { connect } from "node:net";

export interface Load {
  url: string;
  callers: number;
  /** The JSON of the nth request. */
  body(n: number): string;
  path?: string;
  /** It stops at whichever comes first. */
  seconds?: number;
  requests?: number;
}

export interface Figures {
  requests: number;
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
}

const SUCCESS = /"status":"succeeded"|"success":true/;
let lastRequest = 0;

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)] ?? NaN;
}

/** One connection, with one request at a time. Resolves to the start of each answer. */
function openCaller(url: string, path: string): { post(body: string): Promise<string>; close(): void } {
  const { hostname, port, host } = new URL(url);
  const socket = connect({ host: hostname, port: Number(port), noDelay: true });
  let answer = Promise.withResolvers<string>();
  let start = "";
  let missing = 0;
  socket.on("error", (error) => answer.reject(error));
  socket.on("data", (chunk: Buffer) => {
    if (missing === 0) {
      start = chunk.toString("latin1", 0, 1000);
      missing = start.indexOf("\r\n\r\n") + 4 + Number(/content-length: (\d+)/i.exec(start)?.[1]);
    }
    missing -= chunk.length;
    if (missing === 0) answer.resolve(start);
  });
  return {
    post(body) {
      answer = Promise.withResolvers();
      const head = `POST ${path} HTTP/1.1\r\nhost: ${host}\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}`;
      socket.write(`${head}\r\n\r\n${body}`);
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
  const perSecond = (times.length * 1000) / (performance.now() - startedAt);
  return { requests: times.length, perSecond, p50Ms: percentile(times, 0.5), p99Ms: percentile(times, 0.99) };
}

/** Rejects if any run does not succeed, as the figure would mean nothing. */
export async function drive({ url, callers, body, path = "/v1/runs", ...limits }: Load): Promise<Figures> {
  const connections = Array.from({ length: callers }, () => openCaller(url, path));
  const calls = connections.map(({ post }) => async (n: number) => {
    const answer = await post(body(n));
    if (!SUCCESS.test(answer)) throw new Error(`A run did not succeed: ${answer}`);
  });
  try {
    return await repeat(calls, limits);
  } finally {
    for (const { close } of connections) close();
  }
}
