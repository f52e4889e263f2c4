#!/usr/bin/env node
import { StartError } from "@fnq/protocol/plain";
import { Command } from "commander";
import type { Role } from "./serve/serve.ts";

const ROLES: Record<Role, string> = {
  dev: "run the API and one worker, with a Redis of their own unless REDIS_URL is set",
  api: "run the API (needs REDIS_URL and ENCRYPTION_KEY)",
  worker: "run a worker (needs REDIS_URL and ENCRYPTION_KEY)",
};

const program = new Command("fnq").description("Runs untrusted JavaScript and Python functions through a queue.");

for (const [role, description] of Object.entries(ROLES)) {
  program
    .command(role)
    .description(description)
    .action(async () => (await import("./serve/serve.ts")).serve(role as Role));
}

program.parseAsync().catch((error: unknown) => {
  if (!(error instanceof StartError)) throw error;
  console.error(`fnq: ${error.message}`);
  process.exit(1);
});
