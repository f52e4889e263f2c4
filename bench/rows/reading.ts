// What a platform reads about its runs must be as quick after a million of them as after two thousand.
import { Fnq } from "../../packages/client/src/index.ts";
import { drive, repeat } from "../load.ts";
import type { Result, Row } from "../stage.ts";
import { bodies } from "../workloads.ts";

const itemsOf = (length: number): object[] => Array.from({ length }, () => ({}));

export const reading: Row = async (stage) => {
  const { url } = await stage.fnq({ MAX_HISTORY_BYTES: String(2 ** 30) });
  const client = new Fnq({ url });
  const { id } = await client.submitBatch({ code: "return 1", tenant: "rare", items: itemsOf(2000) });
  await Array.fromAsync(client.batchProgress(id));
  const reads: Record<string, () => Promise<unknown>> = {
    "the newest 100 summaries": () => client.list(),
    "a rare tenant's 100": () => client.list({ tenant: "rare" }),
    "1,000 from the feed": () => client.feed({ limit: 1000 }).next(),
    usage: () => client.usage(),
    "a batch's counts": () => client.getBatch(id),
    "one run": () => client.get(`${id}-5`),
    "1,000 of a batch's runs": () => client.batchPage(id, { limit: 1000 }),
  };
  const timeAll = async (): Promise<number[]> => {
    const times = [];
    for (const read of Object.values(reads)) times.push((await repeat([read], { seconds: 1 })).p50Ms);
    return times;
  };

  await timeAll();
  const early = await timeAll();
  const body = bodies({ code: "return 1", items: itemsOf(10_000) });
  await drive({ url, path: "/v1/batches", callers: 2, body, requests: 100 });
  const late = await timeAll();
  return Object.keys(reads).map((name, at): Result => {
    const [before = NaN, after = NaN] = [early[at], late[at]];
    const detail = `${before.toFixed(2)} to ${after.toFixed(2)} ms`;
    return { label: `Time to read ${name}, after a million runs`, value: after / before, unit: "x", detail };
  });
};
