import { StartError } from "@fnq/settings/start-error";
import { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { addBatchOptions, type BatchOptions } from "./batch/options.ts";
import { addFunctionOptions, type FunctionOptions } from "./function/options.ts";
import { addRunsOptions, type RunsOptions } from "./history/options.ts";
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

const BATCH_HELP = `
Each line's outcome goes to stdout as a line of JSON, in order, with the line's
number. The exit status is 0 if all succeeded, 1 if any failed, and 2 if the call
was wrong. A bad line is found before anything runs.

Examples:
  fnq batch score.js leads.jsonl > scores.jsonl
  jq -c '.[]' leads.json | fnq batch score.py --url http://127.0.0.1:8080`;

const RUNS_HELP = `
Examples:
  fnq runs --tenant acme --status failed
  fnq runs --follow --json | jq .timings.cpuMs`;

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

addBatchOptions(addFunctionOptions(program.command("batch")))
  .description("run a function once for each line of a JSON Lines file")
  .usage("[options] <file> [items]")
  .addHelpText("after", BATCH_HELP)
  .action(async (file: string | undefined, items: string | undefined, options: BatchOptions) => {
    if (file === undefined) throw new UsageError("Name the function's file, and then the items' file.");
    process.exitCode = await (await import("./batch/batch.ts")).batch(file, items, options);
  });

addRunsOptions(program.command("runs"))
  .description("list a server's finished runs, or follow them")
  .addHelpText("after", RUNS_HELP)
  .action(async (options: RunsOptions) => {
    process.exitCode = await (await import("./history/runs.ts")).runs(options);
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
