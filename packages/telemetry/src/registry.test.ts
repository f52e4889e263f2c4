import { expect, test } from "vitest";
import { MetricsRegistry } from "./registry.ts";

test("a histogram takes milliseconds, and shows cumulative buckets of seconds with inclusive bounds", async () => {
  const registry = new MetricsRegistry();
  const series = registry.histogram("fnq_test_seconds", "Test.").series({ kind: "a" });
  for (const ms of [-0.01, 1, 1.5, 1e7]) series.observe(ms);

  expect((await registry.scrape()).split("\n")).toEqual(
    expect.arrayContaining([
      "# TYPE fnq_test_seconds histogram",
      'fnq_test_seconds_bucket{kind="a",le="0.0005"} 1',
      'fnq_test_seconds_bucket{kind="a",le="0.001"} 2',
      'fnq_test_seconds_bucket{kind="a",le="0.002"} 3',
      'fnq_test_seconds_bucket{kind="a",le="5400"} 3',
      'fnq_test_seconds_bucket{kind="a",le="+Inf"} 4',
      'fnq_test_seconds_sum{kind="a"} 10000.0025',
      'fnq_test_seconds_count{kind="a"} 4',
    ]),
  );
});

test("the same labels give the same series", async () => {
  const registry = new MetricsRegistry();
  const counter = registry.counter("fnq_test_total", "Test.");
  counter.series({ kind: "a" }).value++;
  counter.series({ kind: "a" }).value++;
  counter.series({ kind: "b" });

  expect(await registry.scrape()).toContain('fnq_test_total{kind="a"} 2\nfnq_test_total{kind="b"} 0\n');
});

test("a gauge is refreshed for each scrape, and left out while it is unknown", async () => {
  const registry = new MetricsRegistry();
  const gauge = registry.gauge("fnq_test", "Test.").series();
  const readings = [7, NaN];
  registry.beforeScrape(async () => void (gauge.value = await Promise.resolve(readings.shift() ?? 0)));

  expect(await registry.scrape()).toMatch(/^fnq_test 7$/m);
  expect(await registry.scrape()).not.toMatch(/^fnq_test/m);
});
