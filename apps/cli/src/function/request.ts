// Turns a command line, and the files that it names, into a run request.
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { parseEnv } from "node:util";
import type { RunRequest } from "@fnq/client";
import { parseExactly } from "@fnq/client/exact-json";
import type { Language } from "@fnq/protocol";
import { UsageError } from "../usage.ts";
import type { FunctionOptions } from "./options.ts";

export const STDIN = "-";
const WHY_UNREADABLE: Record<string, string> = {
  ENOENT: "there is no such file. Check the path",
  EISDIR: "it is a folder. Name a file",
  EACCES: "permission is denied. Check the file's mode",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text. Save it as UTF-8",
};

export const displayName = (file = STDIN): string => (file === STDIN ? "<stdin>" : file);

/** Reads a file or standard input, and gives its bytes to `decode`. `what` is the file as an error names it. */
export async function readInput<Content>(
  file: string,
  what: string,
  decode: (bytes: Buffer) => Content,
): Promise<Content> {
  try {
    return decode(file === STDIN ? await buffer(process.stdin) : readFileSync(file));
  } catch (error) {
    if (error instanceof UsageError) throw error;
    const { code = "", message } = error as NodeJS.ErrnoException;
    throw new UsageError(`Cannot read ${what}: ${WHY_UNREADABLE[code] ?? message}.`);
  }
}

/** The decoder drops a byte order mark. */
const readText = (file: string, what: string): Promise<string> =>
  readInput(file, what, (bytes) => new TextDecoder("utf-8", { fatal: true }).decode(bytes));

async function readObject<Value>(flag: string, given?: string): Promise<Record<string, Value> | undefined> {
  if (given === undefined) return undefined;
  const isInline = /^\s*[{[]/.test(given);
  const what = isInline ? flag : `${flag} ${given}`;
  const text = isInline ? given : await readText(given, what);
  let value: Record<string, Value>;
  try {
    value = parseExactly(text) as Record<string, Value>;
  } catch (error) {
    throw new UsageError(`${what} is not valid JSON: ${(error as Error).message}. Give an object, like {"a": 1}.`);
  }
  if (!text.trimStart().startsWith("{")) throw new UsageError(`${what} must be a JSON object, like {"a": 1}.`);
  return value;
}

async function readVariables(file?: string): Promise<Record<string, string> | undefined> {
  if (file === undefined) return undefined;
  const text = await readText(file, `--env-file ${file}`);
  // Node's parser drops a lone CR, which would join two variables into one.
  return parseEnv(text.replaceAll(/\r\n?/g, "\n")) as Record<string, string>;
}

function languageOf(path: string): Language {
  if (/\.py$/i.test(path)) return "python";
  return /\.[cm]?ts$/i.test(path) ? "typescript" : "javascript";
}

/** `itemsFile` is a batch's, which the caller reads. */
export async function readRequest(
  file: string | undefined,
  options: FunctionOptions,
  itemsFile?: string,
): Promise<RunRequest> {
  const { profile, timeoutMs, packages, params, blocks, context, apis, limits, metadata, tenant, envFile } = options;
  if (file === undefined && process.stdin.isTTY) throw new UsageError("Name the function's file, or pipe its code in.");
  const path = file ?? STDIN;
  if (
    [path, itemsFile, params, blocks, context, apis, limits, metadata, envFile].filter((given) => given === STDIN)
      .length > 1
  ) {
    throw new UsageError("Standard input can be read only once. Name a file for each of the others.");
  }
  return {
    language: options.language ?? languageOf(path),
    profile,
    timeoutMs,
    packages,
    engine: options.engine,
    params: await readObject("--params", params),
    blocks: await readObject("--blocks", blocks),
    context: await readObject("--context", context),
    apis: await readObject("--apis", apis),
    limits: await readObject("--limits", limits),
    metadata: await readObject("--metadata", metadata),
    tenant,
    env: await readVariables(envFile),
    code: await readText(path, displayName(path)),
  };
}
