import { describe } from "vitest";
import { describeContract } from "./contract.ts";
import { LOCAL, useFolder } from "./harness.ts";
import { describePackages } from "./package-contract.ts";
import { useRegistry } from "./registry.ts";

const [registry, SANDBOX_CACHE_DIR] = [await useRegistry(), await useFolder()];

describe.runIf(process.platform === "linux")("the local sandbox", () => {
  describeContract("local", LOCAL);
  describePackages({ ...LOCAL, SANDBOX_CACHE_DIR }, registry);
});
