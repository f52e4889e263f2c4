// Bundles the code that does not run from source.
await import("./build-isolate-guest.ts");
await import("./build-runner.ts");
await import("./build-bundler.ts");
await import("./build-sandbox.ts");
await import("../packages/client/build.ts");
await import("../apps/playground/build.ts");
