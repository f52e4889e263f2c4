import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["{apps,packages,test}/**/*.test.ts"],
    // Tests start real processes, and some use a whole core on purpose.
    fileParallelism: false,
    testTimeout: 30_000,
    hookTimeout: 60_000,
  },
});
