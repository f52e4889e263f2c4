// Runs one example against a server, and prints what its workflow comes to.
import { Fnq, FnqError } from "fnq/client";
import { creditLateOrders } from "./agent-loop/workflow.ts";
import { rewardMembers } from "./business-logic/workflow.ts";
import { summariseWeather } from "./pipeline/workflow.ts";
import { takeBookings } from "./validation/workflow.ts";

const EXAMPLES = new Map<string, (fnq: Fnq) => Promise<unknown>>([
  ["pipeline", summariseWeather],
  ["business-logic", rewardMembers],
  ["validation", takeBookings],
  ["agent-loop", creditLateOrders],
]);

const example = EXAMPLES.get(process.argv[2] ?? "");
if (!example) {
  console.error(`Name an example: ${[...EXAMPLES.keys()].join(", ")}.`);
  process.exit(2);
}

const fnq = new Fnq({ url: process.env.FNQ_URL ?? "http://127.0.0.1:8080", apiKey: process.env.FNQ_API_KEY });
try {
  console.log(JSON.stringify(await example(fnq), null, 2));
} catch (error) {
  if (!(error instanceof FnqError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
