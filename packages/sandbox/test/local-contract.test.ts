import { describe } from "vitest";
import { describeContract } from "./contract.ts";
import { LOCAL, useFolder } from "./harness.ts";
import { describeNetwork, useHosts } from "./network-contract.ts";
import { describePackages } from "./package-contract.ts";
import { useRegistry } from "./registry.ts";

const [registry, hosts, SANDBOX_CACHE_DIR] = [await useRegistry(), await useHosts(), await useFolder()];

describe.runIf(process.platform === "linux")("the local sandbox", () => {
  describeContract("local", LOCAL);
  describeNetwork(LOCAL, hosts);
  describePackages({ ...LOCAL, SANDBOX_CACHE_DIR }, registry);
});
