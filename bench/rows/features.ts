// What the guest's libraries and the sandbox cost.
import { coldPythonMs, SMALL_PYTHON_FUNCTION } from "../cold-python.ts";
import { drive, repeat } from "../load.ts";
import { compare, type Result, type Row, type Side } from "../stage.ts";
import { bodies, PATCHING, request, TRANSFORM } from "../workloads.ts";

const libraries: Row = async (stage) => {
  const host = await stage.upstream();
  const { url } = await stage.fnq({ EGRESS_ALLOWLIST: host });
  const side =
    (code: string): Side =>
    (seconds) =>
      drive({ url, callers: 128, body: bodies(request(code)), seconds });
  const uses = {
    fetch: `await (await fetch("http://${host}/orders")).json();`,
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

const python: Row = async (stage) => {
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

export const features: Record<string, Row> = { libraries, python };
