import { formatLine } from "./format.ts";
import { create, defineProperty, Map, objectPrototype, Symbol } from "./primordials.ts";

/** Where a console writes. Its state lives here because one console can serve many runs in turn. */
export interface LogSink {
  /** How many more characters will be kept. What lies beyond is not formatted. */
  readonly logRoom: number;
  log(text: string): void;
  consoleCounters?: Map<string, number>;
}

type Method = (...args: unknown[]) => void;

const toLabel = (label: unknown = "default"): string => `${label as string}`;

/** A console on which each call is one line. */
export function createConsole(currentSink: () => LogSink): Record<string, Method> {
  const write = (prefix: string, args: unknown[]): void => {
    const sink = currentSink();
    if (sink.logRoom > 0) sink.log(`${prefix}${formatLine(args, sink.logRoom)}\n`);
  };
  const log: Method = (...args) => write("", args);
  const heading: Method = (...args) => (args.length > 0 ? write("", args) : undefined);
  const nothing: Method = () => {};
  const counters = (): Map<string, number> => (currentSink().consoleCounters ??= new Map());
  const logTime = (label: string, rest: unknown[]): void => {
    const since = counters().get(`time ${label}`);
    if (since !== undefined) log("%s: %dms", label, Date.now() - since, ...rest);
  };

  const methods: Record<string, Method> = {
    // With no prototype, V8 makes the object a hash table. Otherwise each new context would spend time on a hidden
    // class for each method.
    __proto__: null as never,
    log,
    info: log,
    debug: log,
    trace: log,
    dir: (value) => log(value),
    dirxml: log,
    table: (rows) => log(rows),
    warn: (...args) => write("WARN: ", args),
    error: (...args) => write("ERROR: ", args),
    assert: (holds, ...args) =>
      holds ? undefined : write(`ERROR: Assertion failed${args.length > 0 ? ": " : ""}`, args),
    group: heading,
    groupCollapsed: heading,
    groupEnd: nothing,
    clear: nothing,
    count(given) {
      const label = toLabel(given);
      const key = `count ${label}`;
      const count = (counters().get(key) ?? 0) + 1;
      counters().set(key, count);
      log("%s: %d", label, count);
    },
    countReset: (label) => void counters().delete(`count ${toLabel(label)}`),
    time: (label) => void counters().set(`time ${toLabel(label)}`, Date.now()),
    timeLog: (label, ...rest) => logTime(toLabel(label), rest),
    timeEnd(given) {
      const label = toLabel(given);
      logTime(label, []);
      counters().delete(`time ${label}`);
    },
  };
  // The Console standard asks for this tag, and for an empty prototype of the console's own.
  defineProperty(methods, Symbol.toStringTag, { value: "console", configurable: true });
  return Object.setPrototypeOf(methods, create(objectPrototype) as object) as typeof methods;
}
