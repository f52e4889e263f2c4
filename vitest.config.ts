import { configDefaults, defineConfig } from "vitest/config";

/** Suites that need more than Node and Redis. Each is a folder of test/, and has an npm script that installs its tools. */
const WITH_TOOLS = ["deploy", "browser"];

export default defineConfig({
  test: {
    // Tests start real processes, and some use a whole core on purpose.
    fileParallelism: false,
    testTimeout: 30_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: {
          name: "core",
          include: ["{apps,packages,test}/**/*.test.ts"],
          exclude: [...configDefaults.exclude, ...WITH_TOOLS.map((name) => `test/${name}/**`)],
        },
      },
      ...WITH_TOOLS.map((name) => ({ extends: true as const, test: { name, include: [`test/${name}/**/*.test.ts`] } })),
    ],
  },
});
