// Many runs at once, and what they cost Redis.
import { drive } from "../load.ts";
import { redisFigures, type Result, type Row, withPeakMb } from "../stage.ts";
import { bodies, N, request, SMALL, TRANSFORM } from "../workloads.ts";

const waiting: Row = async (stage) => {
  const host = await stage.upstream(1000);
  const { url, pid } = await stage.fnq({ EGRESS_ALLOWLIST: host });
  const wave = () =>
    drive({
      url,
      callers: 500,
      requests: 500,
      body: bodies({ code: `return (await fetch("http://${host}/")).json()` }),
    });
  for (let warmUp = 0; warmUp < 5; warmUp++) await wave();
  const [{ perSecond }, peakMb] = await withPeakMb(pid, wave(), 1000);
  const label = "500 runs that each wait 1 s";
  return [
    {
      label: `${label}: all done in`,
      value: 500_000 / perSecond,
      unit: "ms",
      target: { atMost: 2000 },
      detail: "sixth wave",
    },
    {
      label: `${label}: memory`,
      value: peakMb,
      unit: "MB",
      target: { atMost: 1536 },
      detail: "all processes, with Redis",
    },
  ];
};

const redis: Row = async (stage) => {
  const fnq = await stage.fnq();
  const read = () =>
    redisFigures(fnq.redis, "used_cpu_user", "used_cpu_sys", "total_commands_processed", "used_memory");
  const results: Result[] = [];
  const loads = [
    { what: "1 at a time", callers: 1 },
    { what: "256 at a time", callers: 256, target: { atMost: 70 } },
    { what: "256 at a time that share no slice", callers: 256, fields: { metadata: { order: N } } },
  ];
  for (const { what, callers, fields, target } of loads) {
    const load = { url: fnq.url, callers, body: bodies(request(TRANSFORM, SMALL, fields)), seconds: 5 };
    await drive({ ...load, seconds: 2 });
    const before = await read();
    const { requests } = await drive(load);
    const [user = 0, system = 0, commands = 0, bytes = 0] = (await read()).map(
      (now, index) => (now - (before[index] ?? 0)) / requests,
    );
    const detail = `${commands.toFixed(1)} commands, those inside scripts too; ${bytes.toFixed(0)} bytes kept`;
    results.push({
      label: `Redis CPU for a run, ${what}`,
      value: (user + system) * 1e6,
      unit: "µs",
      target,
      detail,
    });
  }
  return results;
};

export const crowds: Record<string, Row> = { waiting, redis };
