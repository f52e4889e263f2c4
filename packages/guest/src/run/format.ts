import { isObject, type JsonPolicy, toJson } from "./json.ts";
import { Error, String } from "./primordials.ts";

function textOf(value: unknown): string | undefined {
  if (typeof value === "function") return value.name ? `[Function: ${String(value.name)}]` : "[Function]";
  if (value instanceof Error) return value.message ? `${value.name}: ${value.message}` : String(value.name);
  if (value instanceof RegExp || typeof value === "symbol") return String(value);
  return undefined;
}

const FOR_LOGS: JsonPolicy = {
  visit: (value) => (value instanceof Error ? textOf(value) : value instanceof RegExp ? String(value) : value),
  cycle: () => "[Circular]",
  objectKey: (key) => show(key),
};

let unprintable = (): string => "[Unprintable]";

/** Replaces what {@link show} does about a value that throws while it is being printed. */
export function onUnprintable(handler: () => string): void {
  unprintable = handler;
}

/** One value as a log shows it. */
export function show(value: unknown): string {
  try {
    if (typeof value === "bigint") return `${value}n`;
    return textOf(value) ?? (isObject(value) ? String(toJson(value, FOR_LOGS)) : String(value));
  } catch {
    return unprintable();
  }
}

function applyFormat(specifier: string, value: unknown): string {
  if (specifier === "%c") return "";
  if (specifier === "%j" && typeof value === "string") return String(toJson(value, FOR_LOGS));
  if (!"%d%i%f".includes(specifier) || typeof value === "bigint") return show(value);
  if (isObject(value) || typeof value === "symbol") return "NaN";
  return String(
    specifier === "%d" ? Number(value) : specifier === "%i" ? parseInt(show(value), 10) : parseFloat(show(value)),
  );
}

/** A console call's arguments as one line. */
export function formatLine(args: unknown[]): string {
  if (args.length === 0) return "";
  let next = 1;
  let line = show(args[0]);
  if (typeof args[0] === "string" && args.length > 1 && line.includes("%")) {
    line = line.replace(/%[sdifjoOc%]/g, (specifier) => {
      if (specifier === "%%") return "%";
      return next < args.length ? applyFormat(specifier, args[next++]) : specifier;
    });
  }
  while (next < args.length) line += ` ${show(args[next++])}`;
  return line;
}

/** Anything can be thrown, including things whose getters throw in turn. */
export function describeThrown(thrown: unknown): { name?: string; message: string; stack?: string } {
  try {
    if (isObject(thrown) && "message" in thrown && (thrown instanceof Error || typeof thrown.message === "string")) {
      const { name, message, stack } = thrown as Partial<Error>;
      return {
        name: typeof name === "string" ? name : undefined,
        message: show(message),
        stack: typeof stack === "string" ? stack : undefined,
      };
    }
  } catch {
    // It is shown like any other value.
  }
  return { message: show(thrown) };
}
