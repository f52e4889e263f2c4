// What each part of a request costs, on a small and a large input, beside the plain function.
import { drive, type Load } from "../load.ts";
import { describe, type Result, type Row } from "../stage.ts";
import { AGENT_TRANSFORM, bodies, LARGE, N, request, SMALL, STEP, TRANSFORM } from "../workloads.ts";

const SIZES = [
  { size: "small", orders: SMALL, callers: 64 },
  { size: "1 MB", orders: LARGE, callers: 4 },
];

type Variant = Pick<Load, "path" | "headers" | "expected"> & { code?: string; fields?: object };

function variants(host: string): Record<string, Variant> {
  const apis = { orders: { url: `http://${host}/orders` } };
  const agent = (start: string): string => AGENT_TRANSFORM.replace("function (params) {", start);
  return {
    "an idempotency key": { headers: (n) => `idempotency-key: ${n}\r\n` },
    "a tenant, limits and metadata": {
      fields: { tenant: "acme", limits: { concurrency: 100, cpuMs: 1000, memoryMb: 64 }, metadata: { order: N } },
    },
    "a name and a workflow's deadline": { fields: STEP },
    "a reference to an earlier step": { code: `<first.result>;\n${TRANSFORM}`, fields: { workflow: { id: "steps" } } },
    "the tool profile": { fields: { profile: "tool" } },
    "Sim's route": { path: "/api/function/execute" },
    "an error": { code: `throw new Error(params.n);`, expected: /"runtime_error"/ },
    "an error in one run of 50": {
      code: `if (params.n % 50 === 0) throw new Error(params.n);\n${TRANSFORM}`,
      expected: /"succeeded"|"runtime_error"/,
    },
    "100 lines of logs": { code: `for (let n = 0; n < 100; n++) console.log("line", n);\n${TRANSFORM}` },
    "its input as its result": { code: "return params" },
    "a timer": { code: `await new Promise((wake) => setTimeout(wake));\n${TRANSFORM}` },
    "an agent's call of an API": {
      code: agent('function (params) { await apis.execute("orders");'),
      fields: { profile: "agent", apis },
    },
    "an agent's yield": { code: agent("function* (params) { yield 1;"), fields: { profile: "agent" } },
    Python: { code: 'return len(params["orders"])', fields: { language: "python" } },
    "JavaScript in the sandbox": { fields: { engine: "sandbox" } },
  };
}

export const requestFields: Row = async (stage) => {
  const host = await stage.upstream();
  const results: Result[] = [];
  for (const { size, orders, callers } of SIZES) {
    const { url } = await stage.fnq({ EGRESS_ALLOWLIST: host, LOCAL_SANDBOX_ENABLED: "true" });
    const first = bodies({ code: "return 1", name: "first", workflow: { id: "steps" } });
    await drive({ url, callers: 1, requests: 1, body: first });
    const measure = async ({ code = TRANSFORM, fields, ...rest }: Variant) => {
      const load = { url, callers, body: bodies(request(code, orders, fields)), ...rest };
      await drive({ ...load, seconds: 1 });
      return drive({ ...load, seconds: 1.5 });
    };
    await measure({});
    for (const [name, variant] of Object.entries(variants(host))) {
      const [plain, figures] = [await measure({}), await measure(variant)];
      const [label, value] = [`Rate with ${name}, ${size} input`, figures.perSecond / plain.perSecond];
      results.push({ label, value, unit: "x", detail: `${describe(figures)}; against ${describe(plain)}` });
    }
  }
  return results;
};
