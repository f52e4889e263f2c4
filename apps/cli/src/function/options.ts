import { type Language, LANGUAGES, type Profile, PROFILES } from "@fnq/protocol";
import { type Command, InvalidArgumentError, Option } from "commander";

/** What `fnq run` and `fnq check` take. */
export interface FunctionOptions {
  params?: string;
  blocks?: string;
  envFile?: string;
  profile?: Profile;
  language?: Language;
  timeoutMs?: number;
  packages?: string[];
  engine?: "isolate" | "sandbox";
  context?: string;
  apis?: string;
  limits?: string;
  metadata?: string;
  tenant?: string;
  url?: string;
  apiKey?: string;
  json?: boolean;
}

function milliseconds(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number of milliseconds.");
  return Number(text);
}

/** A comma followed by a comparison is within a spec, as in `numpy>=1,<2`. */
const packageList = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(/,(?!\s*[<>=!~])(?![^[]*\])/).map((spec) => spec.trim()),
];

export function addFunctionOptions(command: Command): Command {
  return command
    .argument("[file]", "the function; - or none reads standard input")
    .option("--params <json|file>", "the object that the code gets as params")
    .option("--blocks <json|file>", "upstream outputs, by block name")
    .option("--env-file <file>", "variables, as a .env file; they are masked in logs")
    .addOption(new Option("--profile <name>", "the code's dialect; workflow by default").choices(PROFILES))
    .addOption(
      new Option("--language <name>", "by default from the file: .py, .ts, or else javascript").choices(LANGUAGES),
    )
    .option("--timeout-ms <ms>", "the longest that the function may take", milliseconds)
    .option("--packages <specs>", "pip or npm packages to install, separated by commas", packageList)
    .addOption(
      new Option("--engine <name>", "where JavaScript runs; with imports, a sandbox by default").choices([
        "isolate",
        "sandbox",
      ]),
    )
    .option("--context <json|file>", "agent profile: the function's second argument")
    .option("--apis <json|file>", "what apis.execute may call")
    .option("--limits <json|file>", "the plan: memoryMb, cpuMs, calls, concurrency, egress")
    .option("--metadata <json|file>", "strings kept with the run")
    .option("--tenant <name>", "whose run it is")
    .option("--url <url>", "use the fnq server at this address")
    .addOption(new Option("--api-key <key>", "the key for --url").env("FNQ_API_KEY"))
    .option("--json", "print the whole answer, as the API gives it");
}
