// Time and memory must grow no faster than the job, and not at all with the number of runs served.
import { drive, percentile } from "../load.ts";
import { redisFigures, residentMb, type Result, type Row, withPeakMb } from "../stage.ts";
import { bodies, LARGE, N, request, TRANSFORM } from "../workloads.ts";

const statements = (count: number): string =>
  Array.from({ length: count }, (_, n) => `if (params.n === "x${n}") return ${n};`).join("\n");

/** Each at a scale of 1 and of 10. */
const LOADS: Record<string, (scale: number) => object> = {
  input: (scale) => request(TRANSFORM, LARGE * scale),
  result: (scale) => ({
    code: `return Array.from({ length: ${LARGE * scale} }, (_, id) => ({ id, email: "buyer" + id + "@example.com" }))`,
  }),
  code: (scale) => ({ code: `// ${N}\n${statements(2000 * scale)}` }),
  logs: (scale) => ({
    code: `for (let n = 0; n < ${4000 * scale}; n++) console.log("line number", n)`,
    env: { TOKEN: "bench-token-0001" },
  }),
  backlog: (scale) => ({ code: "return 1", items: Array.from({ length: 1000 * scale }, () => ({})) }),
};

const growth: Row = async (stage) => {
  const results: Result[] = [];
  for (const [name, make] of Object.entries(LOADS)) {
    const { url, pid } = await stage.fnq();
    const path = name === "backlog" ? "/v1/batches" : "/v1/runs";
    const measure = async (scale: number): Promise<{ ms: number; mb: number }> => {
      const load = { url, path, callers: 1, body: bodies(make(scale)), requests: 7 };
      await drive({ ...load, requests: 3 });
      const [{ p50Ms }, mb] = await withPeakMb(pid, drive(load));
      return { ms: p50Ms, mb };
    };
    const [one, ten] = [await measure(1), await measure(10)];
    const detail = `${one.ms.toFixed(0)} to ${ten.ms.toFixed(0)} ms; ${one.mb.toFixed(0)} to ${ten.mb.toFixed(0)} MB`;
    results.push({
      label: `Time at ten times the ${name}`,
      value: ten.ms / one.ms,
      unit: "x",
      target: { atMost: 12 },
      detail,
    });
    await stage.close();
  }
  return results;
};

const soak: Row = async (stage) => {
  const { url, pid, redis } = await stage.fnq({ RESULT_TTL_MS: "2000", MAX_HISTORY_BYTES: String(16 * 2 ** 20) });
  const [processes, stored]: [number[], number[]] = [[], []];
  for (let part = 0; part < 40; part++) {
    await drive({ url, callers: 256, body: bodies(request(TRANSFORM)), requests: 25_000 });
    processes.push(residentMb(pid));
    stored.push(((await redisFigures(redis, "used_memory"))[0] ?? 0) / 2 ** 20);
  }
  return Object.entries({ "all processes": processes, Redis: stored }).map(([where, samples]) => {
    const [early, late] = [percentile(samples.slice(10, 20), 0.5), percentile(samples.slice(30), 0.5)];
    const detail = `${early.toFixed(0)} MB in the second quarter, ${late.toFixed(0)} MB in the last`;
    return {
      label: `Memory growth over a million runs, ${where}`,
      value: late / early,
      unit: "x",
      target: { atMost: 1.2 },
      detail,
    };
  });
};

export const growing: Record<string, Row> = { growth, soak };
