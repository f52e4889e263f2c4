import { StartError } from "@fnq/settings/start-error";
import { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { addFunctionOptions, type FunctionOptions } from "./function/options.ts";
import type { Role } from "./serve/serve.ts";
import { EXIT, UsageError } from "./usage.ts";

const ROLES: Record<Role, string> = {
  dev: "run the API and one worker, with a Redis of their own unless REDIS_URL is set",
  api: "run the API (needs REDIS_URL and ENCRYPTION_KEY)",
  worker: "run a worker (needs REDIS_URL and ENCRYPTION_KEY)",
};

const RUN_HELP = `
The result goes to stdout as JSON, and logs to stderr. The exit status is 0 if
the function succeeded, 1 if it failed, and 2 if the call was wrong.

Examples:
  echo 'return params.a + 1' | fnq run --params '{"a": 1}'
  fnq run total.py --blocks blocks.json --env-file .env
  fnq run agent.js --profile agent --url http://127.0.0.1:8080`;

const CHECK_HELP = `
References are judged only when --blocks or --env-file is given. The exit status
is 0 if nothing was found, 1 if something was, and 2 if the call was wrong.`;

const ROLE_HELP = `
Settings are environment variables, such as PORT, HOST, API_KEYS and
EGRESS_ALLOWLIST. docs/settings.md lists them all.`;

const complain = (message: string): void => console.error(`fnq: ${message.trim().replaceAll(/\s*\n\s*/g, " ")}`);

const program = new Command("fnq")
  .description("Runs untrusted JavaScript and Python functions through a queue.")
  .version(manifest.version, "-v, --version", "show the version")
  .configureOutput({ outputError: (text) => complain(`${text.replace(/^error: |\.?\s*$/g, "")}; see --help.`) })
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.ok : EXIT.wrongCall));

addFunctionOptions(program.command("run"))
  .description("run one function, here or on a server")
  .addHelpText("after", RUN_HELP)
  .action(async (file: string | undefined, options: FunctionOptions) => {
    process.exitCode = await (await import("./function/run.ts")).run(file, options);
  });

addFunctionOptions(program.command("check"))
  .description("find a function's mistakes without running it")
  .addHelpText("after", CHECK_HELP)
  .action(async (file: string | undefined, options: FunctionOptions) => {
    process.exitCode = await (await import("./function/check.ts")).check(file, options);
  });

for (const [role, description] of Object.entries(ROLES)) {
  program
    .command(role)
    .description(description)
    .addHelpText("after", ROLE_HELP)
    .action(async () => (await import("./serve/serve.ts")).serve(role as Role));
}

program.parseAsync().catch((error: unknown) => {
  if (!(error instanceof StartError || error instanceof UsageError)) throw error;
  complain(error.message);
  process.exit(error instanceof UsageError ? EXIT.wrongCall : EXIT.failed);
});
