// Runs one JavaScript function under Node, in a cell. It starts before its payload is known.
import { readFileSync, writeSync } from "node:fs";
import { Script } from "node:vm";
import { AUTHOR_FILE, type GuestLimits } from "@fnq/engine";
import { createConsole, GuestRun, type ProgramFactory } from "@fnq/guest";
import { WorkerCalls } from "./calls.ts";
import { explainConnectionErrors } from "./connection-errors.ts";
import { defineCrypto, explainFetchFailures } from "./globals.ts";
import { installScriptAdvice } from "./install-scripts.ts";
import { importModule, requireModule } from "./modules.ts";
import { PendingWork } from "./pending-work.ts";

const CHANNEL = 3;
const { stringify } = JSON;
const { clearInterval, setImmediate } = globalThis;
const print = process.stdout.write.bind(process.stdout);
const exit = process.exit.bind(process);
const work = new PendingWork();
const calls = new WorkerCalls();
// As in an isolate, a promise that nothing will settle waits for the timeout. Node would exit.
const keepAlive = setInterval(() => {}, 2 ** 30);

const WORK_DROPPED = stringify({
  code: "work_dropped",
  message:
    "The function returned nothing while a timer or a request was pending, so the code that was waiting for it " +
    "did not run. Await it, or return its promise.",
});

/**
 * Writes the verdict's three lines: whether requests linger, with any warning, then the error, and the result.
 * It waits one turn first, in which Node reports the rejections that nothing handled.
 */
function finish(error = "", result = ""): void {
  clearInterval(keepAlive);
  const gaveNothing = !error && !result;
  // A short timer is over by the next turn, and a library such as axios starts its request only during that turn.
  const wasPending = gaveNothing && (calls.isPending || work.hasTimerOrRequest());
  work.dropCallbacks();
  const report = (): void => {
    const warning = wasPending || (gaveNothing && work.hasAny()) ? ` ${WORK_DROPPED}` : "";
    const verdict = Buffer.from(`${work.isFetching ? "lingering" : "done"}${warning}\n${error}\n${result}\n`);
    for (let sent = 0; sent < verdict.length;) sent += writeSync(CHANNEL, verdict, sent);
    void work.fetched().then(() => exit(0));
  };
  void calls.close().then(() => setImmediate(report));
}

// Enough to see past a library's frames to the author's.
Error.stackTraceLimit = 50;
explainConnectionErrors();
writeSync(CHANNEL, "\n");
const [header = "", ...inputs] = readFileSync(CHANNEL, "utf8").split("\0");
const { source, bindings, env, limits } = JSON.parse(header) as {
  source: string;
  bindings: unknown;
  env: unknown;
  limits: GuestLimits;
};

const run = new GuestRun(
  { isAgent: false, inputs, bindings: stringify(bindings), env: stringify(env), limits },
  {
    log: (text) => void print(text),
    require: requireModule,
    import: importModule,
    offer: (callable) => calls.defineGlobals(callable, limits.jsonDepth),
    yield: () => Promise.reject(new TypeError("Only an agent function can yield.")),
    succeed: (json) => finish("", json),
    fail: (failure) => finish(stringify({ ...failure, message: failure.message + installScriptAdvice(failure) })),
  },
);
Object.assign(
  console,
  createConsole(() => run),
);
process.on("uncaughtException", (error) => run.threw(error));
process.on("unhandledRejection", (reason) => {
  const isOpaque = typeof reason === "object" && reason !== null && !(reason instanceof Error);
  print(`ERROR: Unhandled rejection: ${isOpaque ? "an object that is not an Error" : String(reason)}\n`);
});
defineCrypto();
explainFetchFailures();
work.track();

try {
  void run.start(
    new Script(`(${source})`, { filename: AUTHOR_FILE, lineOffset: -1 }).runInThisContext() as ProgramFactory,
  );
} catch (error) {
  // The sandbox's Node may be older than the syntax that the compiler knows.
  const { name, message, stack = "" } = error as Error;
  const line = /^.*:(\d+)\n/.exec(stack)?.[1] ?? 1;
  finish(stringify({ code: "syntax_error", name, message, stack: `    at ${AUTHOR_FILE}:${line}:1` }));
}
