import { execFile } from "node:child_process";
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { describeContract } from "./contract.ts";
import { E2bStandIn } from "./e2b-stand-in.ts";
import { testHarness } from "./harness.ts";
import { describeNetwork, useHosts } from "./network-contract.ts";
import { describePackages } from "./package-contract.ts";
import { useRegistry } from "./registry.ts";

/** Not E2B_API_KEY, so that a key that happens to be set costs nobody money. */
const cloudKey = process.env.FNQ_TEST_E2B_API_KEY ?? "";
const [standIn, registry, hosts] = [await E2bStandIn.use(), await useRegistry(), await useHosts()];
const root = join(import.meta.dirname, "../../..");
/** The Node of E2B's `base` template. */
const NODE = "20.9";

describe.runIf(process.platform === "linux")("the E2B SDK and a stand-in", () => {
  beforeAll(async () => {
    await promisify(execFile)(join(root, "scripts/with-conda"), ["node20", `nodejs=${NODE}`, "true"]);
    const [node, npm] = ["node", "npm"].map((name) => realpathSync(join(root, ".tools/node20/bin", name)));
    standIn.programs = { node, npm };
    // Room for as many runs at once as the local sandbox takes.
    standIn.memoryMb = 2048;
  }, 300_000);

  test("JavaScript runs on the Node of the base template", async () => {
    const version = await testHarness(standIn.settings).result({ code: "return require('process').version" });
    expect(version).toContain(`v${NODE}.`);
  });

  describeContract("e2b", standIn.settings);
  describeNetwork(standIn.settings, hosts);
  describePackages(standIn.settings, registry);
});

describe.runIf(cloudKey)("E2B's cloud", () => {
  describeContract("e2b", { E2B_ENABLED: "true", E2B_API_KEY: cloudKey, E2B_TEMPLATE: process.env.E2B_TEMPLATE ?? "" });
});
