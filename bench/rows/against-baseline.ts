// Runs through the whole queue, beside a new isolate for each run with no queue.
import { drive } from "../load.ts";
import { compare, type Row, type Side, withPeakMb } from "../stage.ts";
import {
  bodies,
  LARGE,
  N,
  orders,
  PATCHING,
  REPORT,
  request,
  SMALL,
  thousandTenants,
  TRANSFORM,
} from "../workloads.ts";

type Bodies = (n: number) => string;

const small = bodies(request(TRANSFORM));
const side =
  (url: string, callers: number, body: Bodies): Side =>
  (seconds) =>
    drive({ url, callers, body, seconds });

function row(label: string, atLeast: number, callers: number, ours: Bodies, theirs = ours): Row {
  return async (stage) => {
    const [{ url }, baseline] = await Promise.all([stage.fnq(), stage.baseline()]);
    const figures = await compare(
      side(url, callers, ours),
      side(baseline, callers, theirs),
      callers === 1 ? "latency" : "rate",
    );
    return { label, ...figures, unit: "x", target: { atLeast }, againstBaseline: true };
  };
}

const tenants: Row = async (stage) => {
  const [fnq, baseline] = await Promise.all([stage.fnq(), stage.baseline()]);
  const [{ value, detail }, peakMb] = await withPeakMb(
    fnq.pid,
    compare(side(fnq.url, 128, thousandTenants), side(baseline, 128, thousandTenants)),
    2000,
  );
  const label = "1,000 tenants in turn";
  return {
    label,
    value,
    unit: "x",
    target: { atLeast: 0.75 },
    detail: `${detail}; ${peakMb.toFixed(0)} MB`,
    againstBaseline: true,
  };
};

const batch: Row = async (stage) => {
  const [{ url }, baseline] = await Promise.all([stage.fnq(), stage.baseline()]);
  const items = Array.from({ length: 10_000 }, (_, n) => ({ params: { n, orders: orders(3) } }));
  const body = JSON.stringify({ ...request(TRANSFORM, 0), items });
  const ours: Side = async () => {
    const startedAt = performance.now();
    const answer = await (await fetch(`${url}/v1/batches`, { method: "POST", body })).text();
    const ms = performance.now() - startedAt;
    if (answer.split('"status":"succeeded"').length <= items.length) throw new Error("An item did not succeed.");
    return { requests: items.length, perSecond: (items.length * 1000) / ms, p50Ms: ms, p99Ms: ms };
  };
  const figures = await compare(ours, side(baseline, 128, bodies(request(TRANSFORM, 3))));
  return {
    label: "A batch of 10,000 small items",
    ...figures,
    unit: "x",
    target: { atLeast: 10 },
    againstBaseline: true,
  };
};

const agentCode = `export default async function (params) {\n${TRANSFORM}\n}`;

const importing = request(`require("crypto").createHash("md5").update("a").digest("hex");\n${TRANSFORM}`, SMALL, {
  engine: "isolate",
});

export const againstBaseline: Record<string, Row> = {
  latency: row("Latency, one caller", 2, 1, small),
  workflow: row("Workflow profile, 128 callers", 5, 128, small),
  report: row("The same, with another function", 5, 128, bodies(request(REPORT))),
  patching: row("A function that patches a built-in", 2.5, 128, bodies(request(PATCHING)), small),
  agent: row("Agent profile, 256 callers", 7, 256, bodies(request(agentCode, SMALL, { profile: "agent" })), small),
  large: row("1 MB of input, 8 callers", 2, 8, bodies(request(TRANSFORM, LARGE))),
  unseen: row("Code never seen before", 1.5, 128, bodies(request(`const version = "${N}";\n${TRANSFORM}`))),
  imports: row("With an import of crypto, 64 callers", 1.5, 64, bodies(importing), small),
  tenants,
  batch,
};
