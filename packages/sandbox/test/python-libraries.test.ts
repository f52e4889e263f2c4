// Results that hold pandas' and pydantic's objects, with the real libraries, in a Python from conda-forge.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { containing, expectRun, failsWith, gives, LOCAL, python, useHarness } from "./harness.ts";

const root = join(import.meta.dirname, "../../..");
const isLinux = process.platform === "linux";
if (isLinux)
  await promisify(execFile)(join(root, "scripts/with-conda"), ["pandas", "python=3.12 pandas pydantic", "true"]);

const unfit = (message) => failsWith("result_not_serializable", { message: containing(message) });

const PANDAS = `import numpy as np, pandas as pd
df = pd.DataFrame({"city": ["Oslo", "Rome", "Oslo"], "year": [1, 1, 2], "n": [1, 2, 3]})
`;
const PYDANTIC = `import datetime, decimal, pydantic, pydantic.v1
class Line(pydantic.BaseModel):
    price: decimal.Decimal
class Order(pydantic.BaseModel):
    lines: list[Line]
    day: datetime.date
    link: pydantic.HttpUrl
    token: pydantic.SecretStr
    cost: int = pydantic.Field(0, exclude=True)
    @pydantic.computed_field
    def count(self) -> int: return len(self.lines)
class Old(pydantic.v1.BaseModel):
    n: int
class Loose(pydantic.BaseModel):
    value: object
`;

describe.runIf(isLinux)("with real libraries", () => {
  const { run } = useHarness({ ...LOCAL, LOCAL_SANDBOX_PYTHON: join(root, ".tools/pandas/bin/python3") });

  // Importing pandas takes most of a second, so the forms share one run.
  test("pandas keeps its labels", async () => {
    const forms = [
      [
        'df.groupby("city")[["n"]].sum()',
        [
          { city: "Oslo", n: 4 },
          { city: "Rome", n: 2 },
        ],
      ],
      ["df[df.n > 2]", [{ city: "Oslo", year: 2, n: 3 }]],
      ['df[["n"]].agg(["max"])', [{ index: "max", n: 3 }]],
      ['df.set_index("n")[[]].head(1)', [{ n: 1 }]],
      ['df.set_index("n", drop=False).head(1)', [{ n: 1, city: "Oslo", year: 1 }]],
      ['df.set_index(["city", "year"]).head(1)', [{ city: "Oslo", year: 1, n: 1 }]],
      ['pd.concat({"a": df[["n"]].head(1)})', [{ level_0: "a", level_1: 0, n: 1 }]],
      [
        'df.pivot(index="city", columns="year", values="n")',
        [
          { city: "Oslo", 1: 1, 2: 3 },
          { city: "Rome", 1: 2, 2: null },
        ],
      ],
      ['pd.DataFrame({"n": [pd.NA]}, pd.to_datetime(["2026-01-02"]))', [{ index: "2026-01-02T00:00:00", n: null }]],
      ["pd.DataFrame()", []],
      ["df.n", [1, 2, 3]],
      ['df.groupby("year").n.sum()', { 1: 3, 2: 3 }],
      ['df.groupby(["city", "year"]).size().head(1)', [{ city: "Oslo", year: 1, value: 1 }]],
      ["df.groupby(pd.cut(df.n, [0, 5]), observed=True).size()", { "(0, 5]": 3 }],
      ['pd.Series([1], pd.period_range("2026-01", periods=1, freq="M"))', { "2026-01": 1 }],
      ['np.array([(1, 2.5)], dtype=[("a", int), ("b", float)])', [{ a: 1, b: 2.5 }]],
    ];
    const finished = await run(python(`${PANDAS}return [${forms.map(([code]) => code).join()}]`));
    expectRun(finished, gives(forms.map(([, json]) => json)));
    expect(Object.keys(finished.result[0][0])).toEqual(["city", "n"]);
  });

  test.each([
    ['{"t": pd.concat([df, df], axis=1)}', "result.t has two columns named 'city'"],
    ['df.groupby("city").agg({"city": "count"})', "result has an index and a column named 'city'"],
    ['pd.DataFrame([[1, 2]], columns=[1, "1"])', 'result[0] has two keys that both become "1"'],
    ['df.set_index("city").n', "result has the label 'Oslo' more than once"],
    ['df.groupby("city").agg({"n": ["min", "max"]})', "result has columns with more than one level"],
  ])("pandas: %s is refused", async (code, message) => {
    expectRun(await run(python(`${PANDAS}return ${code}`)), unfit(message));
  });

  test.each([
    [
      '[Order(lines=[{"price": "1.10"}], day="2026-01-02", link="http://a.test/", token="t"), Old(n=1), pydantic.RootModel[list[int]]([1])]',
      gives([
        { lines: [{ price: "1.10" }], day: "2026-01-02", link: "http://a.test/", token: "**********", count: 1 },
        { n: 1 },
        [1],
      ]),
    ],
    ['Loose(value={1: "a", "1": "b"})', unfit("result.value has two keys")],
    ["[Loose]", unfit("result[0] is of type ModelMetaclass")],
    ['Line(price="x")', failsWith("runtime_error", { name: "ValidationError" })],
  ])("pydantic: %s", async (code, expected) => {
    expectRun(await run(python(`${PYDANTIC}return ${code}`)), expected);
  });
});
