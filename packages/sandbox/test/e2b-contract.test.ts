import { describe } from "vitest";
import { describeContract } from "./contract.ts";
import { E2bStandIn } from "./e2b-stand-in.ts";
import { describePackages } from "./package-contract.ts";
import { useRegistry } from "./registry.ts";

/** Not E2B_API_KEY, so that a key that happens to be set costs nobody money. */
const cloudKey = process.env.FNQ_TEST_E2B_API_KEY ?? "";
const [standIn, registry] = [await E2bStandIn.use(), await useRegistry()];

describe.runIf(process.platform === "linux")("the E2B SDK and a stand-in", () => {
  describeContract("e2b", standIn.settings);
  describePackages(standIn.settings, registry);
});

describe.runIf(cloudKey)("E2B's cloud", () => {
  describeContract("e2b", { E2B_ENABLED: "true", E2B_API_KEY: cloudKey, E2B_TEMPLATE: process.env.E2B_TEMPLATE ?? "" });
});
