import { formatLine } from "./format.ts";
import { Map } from "./primordials.ts";

/** Where a console writes. Its state lives here because one console can serve many runs in turn. */
export interface LogSink {
  /** False once nothing more will be kept, which spares the formatting. */
  readonly logging: boolean;
  log(text: string): void;
  consoleCounters?: Map<string, number>;
}

type Method = (...args: unknown[]) => void;

/** A console on which each call is one line. */
export function createConsole(currentSink: () => LogSink): Record<string, Method> {
  const write = (prefix: string, args: unknown[]): void => {
    const sink = currentSink();
    if (sink.logging) sink.log(`${prefix}${formatLine(args)}\n`);
  };
  const log: Method = (...args) => write("", args);
  const heading: Method = (...args) => (args.length > 0 ? write("", args) : undefined);
  const nothing: Method = () => {};
  const counters = (): Map<string, number> => (currentSink().consoleCounters ??= new Map());
  const timeLog: Method = (label = "default", ...rest) => {
    const since = counters().get(`time ${formatLine([label])}`);
    if (since !== undefined) log("%s: %dms", label, Date.now() - since, ...rest);
  };

  const methods: Record<string, Method> = {
    // It starts as a hash table. Otherwise each new context would build a hidden class for each method.
    __proto__: null as never,
    log,
    info: log,
    debug: log,
    trace: log,
    dir: (value) => log(value),
    table: (rows) => log(rows),
    warn: (...args) => write("WARN: ", args),
    error: (...args) => write("ERROR: ", args),
    assert: (holds, ...args) =>
      holds ? undefined : write(`ERROR: Assertion failed${args.length > 0 ? ": " : ""}`, args),
    group: heading,
    groupCollapsed: heading,
    groupEnd: nothing,
    clear: nothing,
    count(label = "default") {
      const key = `count ${formatLine([label])}`;
      const count = (counters().get(key) ?? 0) + 1;
      counters().set(key, count);
      log("%s: %d", label, count);
    },
    countReset: (label = "default") => void counters().delete(`count ${formatLine([label])}`),
    time: (label = "default") => void counters().set(`time ${formatLine([label])}`, Date.now()),
    timeLog,
    timeEnd(label = "default") {
      timeLog(label);
      counters().delete(`time ${formatLine([label])}`);
    },
  };
  return Object.setPrototypeOf(methods, Object.prototype) as typeof methods;
}
