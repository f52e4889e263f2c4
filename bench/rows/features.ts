// What each feature costs, beside the same runs without it.
import { Fnq } from "../../packages/client/src/index.ts";
import type { Env } from "../../test/harness/fnq.ts";
import { coldPythonMs, SMALL_PYTHON_FUNCTION } from "../cold-python.ts";
import { drive, figuresOf, repeat } from "../load.ts";
import { compare, type Result, type Row, type Side, withCpu } from "../stage.ts";
import { bodies, N, PATCHING, request, SMALL, TRANSFORM, TYPED_TRANSFORM } from "../workloads.ts";

const libraries: Row = async (stage) => {
  const { url } = await stage.fnq();
  const side =
    (code: string): Side =>
    (seconds) =>
      drive({ url, callers: 128, body: bodies(request(code)), seconds });
  const uses = {
    crypto: 'crypto.createHmac("sha256", {{TOKEN}}).update(params.n).digest("hex");',
    Buffer: 'Buffer.from(Buffer.from(`user:${params.n}`).toString("base64"), "base64").toString();',
    URL: 'const link = new URL("https://example.com/track"); link.searchParams.set("n", params.n); link.href;',
  };
  const results: Result[] = [];
  for (const [name, use] of Object.entries(uses)) {
    const figures = await compare(side(`${use}\n${TRANSFORM}`), side(PATCHING));
    results.push({
      label: `Rate with ${name}, against the patching function's`,
      ...figures,
      unit: "x",
      target: { atLeast: 0.5 },
    });
  }
  return results;
};

const warmPython: Row = async (stage) => {
  const { url } = await stage.fnq({ LOCAL_SANDBOX_ENABLED: "true" });
  const body = bodies({ language: "python", code: SMALL_PYTHON_FUNCTION });
  const figures = await compare(
    (seconds) => drive({ url, callers: 1, body, seconds }),
    (seconds) => repeat([coldPythonMs], { seconds }),
    "latency",
  );
  return {
    label: "Warm Python's latency, against starting it in bubblewrap",
    ...figures,
    unit: "x",
    target: { atLeast: 4 },
  };
};

const typescript: Row = async (stage) => {
  const { url, pid } = await stage.fnq();
  const side = (language: string, code: string): Side => {
    const body = bodies(request(`const version = "${N}";\n${code}`, SMALL, { language }));
    return withCpu(pid, (seconds) => drive({ url, callers: 128, body, seconds }));
  };
  const figures = await compare(side("typescript", TYPED_TRANSFORM), side("javascript", TRANSFORM));
  return { label: "Rate of TypeScript never seen before, against the same JavaScript's", ...figures, unit: "x" };
};

/** A round trip is the time from one call of the tool to the next, in a run that makes one after another. */
const tools: Row = async (stage) => {
  const client = new Fnq({ url: (await stage.fnq()).url });
  const lone: Side = (seconds) => repeat([() => client.result({ code: "return 1" })], { seconds });
  const roundTrips: Side = async (seconds) => {
    const code = "for (let n = 0; n < 20; n++) await tools.tick(n)";
    const times: number[] = [];
    let lastAt = 0;
    const tick = (n: number): void => {
      if (n > 0) times.push(performance.now() - lastAt);
      lastAt = performance.now();
    };
    await repeat([() => client.result({ code }, { tools: { tick } })], { seconds });
    return figuresOf(times, seconds * 1000);
  };
  const figures = await compare(lone, roundTrips, "latency");
  return {
    label: "A tool call's round trip, against a lone run's latency",
    ...figures,
    unit: "x",
    target: { atMost: 1.5 },
  };
};

/** The rate with default settings, against the rate with a feature turned off. */
function settingRow(label: string, off: Env, atLeast: number): Row {
  return async (stage) => {
    const side = async (env: Env): Promise<Side> => {
      const { url, pid } = await stage.fnq(env);
      return withCpu(pid, (seconds) => drive({ url, callers: 128, body: bodies(request(TRANSFORM)), seconds }));
    };
    return { label, ...(await compare(await side({}), await side(off))), unit: "x", target: { atLeast } };
  };
}

export const features: Record<string, Row> = {
  libraries,
  "warm-python": warmPython,
  typescript,
  tools,
  history: settingRow("Rate with history, against the rate without", { HISTORY_ENABLED: "false" }, 0.95),
  confinement: settingRow("Rate with confined runners, against the rate without", { CONFINE_RUNNERS: "false" }, 0.98),
};
