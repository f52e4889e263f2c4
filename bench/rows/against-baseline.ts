// Runs through the whole queue, beside a new isolate for each run with no queue.
import { drive, repeat } from "../load.ts";
import { compare, type Result, type Row, type Side, withCpu, withPeakMb } from "../stage.ts";
import {
  AGENT_TRANSFORM,
  bodies,
  LARGE,
  N,
  orders,
  PATCHING,
  PYTHON_TRANSFORM,
  REPORT,
  request,
  SMALL,
  STEP,
  tenantsInTurn,
  TRANSFORM,
} from "../workloads.ts";

type Bodies = (n: number) => string;

const small = bodies(request(TRANSFORM));
const side =
  (url: string, callers: number, body: Bodies): Side =>
  (seconds) =>
    drive({ url, callers, body, seconds });

interface Case {
  label: string;
  atLeast?: number;
  callers: number;
  /** fnq's request, given the host of a server that it may call. */
  ours(host: string): object;
  /** The baseline's, which by default is the small function. */
  theirs?: Bodies;
}

function row({ label, atLeast, callers, ours, theirs = small }: Case): Row {
  return async (stage) => {
    const host = await stage.upstream();
    // Packages come from the registry that npm on this machine is set up for.
    const npm = Object.entries(process.env).filter(([name]) =>
      /^(?:npm_config_registry|NODE_EXTRA_CA_CERTS)$/i.test(name),
    );
    const env = { ...Object.fromEntries(npm), EGRESS_ALLOWLIST: host, LOCAL_SANDBOX_ENABLED: "true" };
    const [{ url, pid }, baseline] = await Promise.all([stage.fnq(env), stage.baseline()]);
    const figures = await compare(
      withCpu(pid, side(url, callers, bodies(ours(host)))),
      side(baseline, callers, theirs),
      callers === 1 ? "latency" : "rate",
    );
    return { label, ...figures, unit: "x", target: atLeast ? { atLeast } : undefined, bar: "fnq" };
  };
}

/** Both sides get the same request. */
const same = (given: object): Pick<Case, "ours" | "theirs"> => ({ ours: () => given, theirs: bodies(given) });
const before = (line: string, fields?: object): object => request(`${line}\n${TRANSFORM}`, SMALL, fields);

function tenantsRow(tenants: number, callers: number, atLeast?: number): Row {
  return async (stage) => {
    const [{ url, pid }, baseline] = await Promise.all([stage.fnq(), stage.baseline()]);
    const body = tenantsInTurn(tenants);
    // A tenant earns a reused context over its first runs.
    await drive({ url, callers, body, requests: 3000 });
    const comparing = compare(withCpu(pid, side(url, callers, body)), side(baseline, callers, body));
    const [{ value, detail }, peakMb] = await withPeakMb(pid, comparing, 2000);
    const [label, target] = [
      `${tenants.toLocaleString("en")} tenants in turn, ${callers} at a time`,
      atLeast ? { atLeast } : undefined,
    ];
    return { label, value, unit: "x", target, detail: `${detail}; ${peakMb.toFixed(0)} MB`, bar: "fnq" };
  };
}

const ITEMS = 10_000;

/** Two callers each send one batch after another. */
function batchRow(label: string, code: string, itemOf: (n: number) => object, targets?: [number, number]): Row {
  return async (stage) => {
    const [{ url, pid }, baseline] = await Promise.all([stage.fnq(), stage.baseline()]);
    const body = JSON.stringify({ ...request(code), items: Array.from({ length: ITEMS }, (_, n) => itemOf(n)) });
    const send = async (): Promise<void> => {
      const answer = await (await fetch(`${url}/v1/batches`, { method: "POST", body })).text();
      if (answer.split('"status":"succeeded"').length <= ITEMS) throw new Error("An item did not succeed.");
    };
    const ours: Side = async (seconds) => {
      const figures = await repeat([send, send], { seconds });
      return { ...figures, requests: figures.requests * ITEMS, perSecond: figures.perSecond * ITEMS };
    };
    const figures = await compare(withCpu(pid, ours), side(baseline, 128, small));
    const rate: Result = { label, ...figures, unit: "x", target: targets && { atLeast: targets[0] }, bar: "fnq" };
    const value = figures.own?.cpuMicros?.at(-1);
    if (!targets || !value) return rate;
    return [
      rate,
      { label: "Redis CPU for a batch's item", value, unit: "µs", target: { atMost: targets[1] }, detail: "" },
    ];
  };
}

const ISOLATE = { engine: "isolate" };

export const againstBaseline: Record<string, Row> = {
  latency: row({ label: "Latency, one caller", atLeast: 2.5, callers: 1, ...same(request(TRANSFORM)) }),
  workflow: row({ label: "Workflow profile, 128 callers", atLeast: 10, callers: 128, ...same(request(TRANSFORM)) }),
  report: row({ label: "The same, with another function", atLeast: 10, callers: 128, ...same(request(REPORT)) }),
  steps: row({
    label: "The same, each a step of its own workflow",
    callers: 128,
    ours: () => request(TRANSFORM, SMALL, STEP),
  }),
  agent: row({
    label: "Agent profile, 256 callers",
    atLeast: 10,
    callers: 256,
    ours: () => request(AGENT_TRANSFORM, SMALL, { profile: "agent" }),
  }),
  batch: batchRow("Batches of 10,000 items", TRANSFORM, (n) => ({ params: { n } }), [40, 15]),
  rows: batchRow("The same, with data in each item", REPORT, (n) => ({ params: { n, orders: orders(3) } })),
  "fresh-batch": batchRow("The same, in fresh contexts", PATCHING, (n) => ({ params: { n } })),
  patching: row({
    label: "A function that patches a built-in",
    atLeast: 3,
    callers: 128,
    ours: () => request(PATCHING),
  }),
  unseen: row({
    label: "Code never seen before",
    atLeast: 1.5,
    callers: 128,
    ...same(before(`const version = "${N}";`)),
  }),
  large: row({ label: "1 MB of input, 8 callers", atLeast: 2.5, callers: 8, ...same(request(TRANSFORM, LARGE)) }),
  imports: row({
    label: "With an import of crypto, 64 callers",
    atLeast: 1.5,
    callers: 64,
    ours: () => before('require("crypto").createHash("md5").update("a").digest("hex");', ISOLATE),
  }),
  lodash: row({
    label: "With lodash, 16 callers",
    atLeast: 0.3,
    callers: 16,
    ours: () => before('require("lodash").groupBy(params.orders, "status");', { ...ISOLATE, packages: ["lodash@4"] }),
  }),
  fetch: row({
    label: "With a fetch, 128 callers",
    atLeast: 2,
    callers: 128,
    ours: (host) => before(`await (await fetch("http://${host}/orders")).json();`),
  }),
  python: row({
    label: "Python, 16 callers",
    atLeast: 0.5,
    callers: 16,
    ours: () => request(PYTHON_TRANSFORM, SMALL, { language: "python" }),
  }),
  "some-tenants": tenantsRow(100, 1),
  tenants: tenantsRow(1000, 128, 0.75),
};
