import type { Fnq } from "fnq/client";
import { startService } from "../service.ts";
import { beginWorkflow } from "../steps.ts";

const TOKEN = "example-weather-token";

const observations = [
  { station: "Harbour", temperature: "11.5", unit: "C" },
  { station: "harbour ", temperature: 59, unit: "F" },
  { station: "Ridge", temperature: -2, unit: "C" },
  { station: "Ridge", temperature: 999, unit: "C" },
  { station: "Ridge", temperature: "41", unit: "F" },
  { station: "Marsh", temperature: null, unit: "C" },
];

/** download → clean → summarise */
export async function summariseWeather(fnq: Fnq): Promise<unknown> {
  using weather = await startService(({ headers }) =>
    headers.authorization === `Bearer ${TOKEN}` ? [200, { observations }] : [401, {}],
  );

  const step = beginWorkflow(fnq, import.meta.dirname);
  // Reading twice does no harm, so this run may be repeated if its worker is lost.
  await step("download", { params: { service: weather.url }, env: { WEATHER_TOKEN: TOKEN }, retrySafe: true });
  await step("clean");
  return step("summarise");
}
