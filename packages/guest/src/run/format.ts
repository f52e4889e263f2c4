// The text of a console call.
import { type Fields, isError, isObject, tagOf } from "./json.ts";
import { errorHeading, Preview, shownMembers } from "./preview.ts";
import { keys, String, stringify } from "./primordials.ts";

let unprintable = (): string => "[Unprintable]";

/** Replaces what {@link show} does about a value that throws while it is being printed. */
export function onUnprintable(handler: () => string): void {
  unprintable = handler;
}

function showObject(value: object, room: number): string {
  const copy = new Preview(room).copy(value);
  if (!isObject(copy)) {
    // Text that stands for the object, such as a RegExp's, is not JSON and gets no quotes.
    return typeof copy === "string" && !("toJSON" in value && !isError(value)) ? copy : String(stringify(copy));
  }
  if (isError(value)) {
    const { name: _name, message: _message, ...rest } = copy as Fields;
    return keys(rest).length > 0 ? `${errorHeading(value)} ${stringify(rest)}` : errorHeading(value);
  }
  const tag = tagOf(value);
  return shownMembers(tag) ? `${tag} ${stringify(copy)}` : stringify(copy);
}

/** One value as a log shows it. Only its first `room` characters need to be right. */
export function show(value: unknown, room: number): string {
  try {
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value === "function") return value.name ? `[Function: ${String(value.name)}]` : "[Function]";
    return isObject(value) ? showObject(value, room) : String(value);
  } catch {
    return unprintable();
  }
}

function applyFormat(specifier: string, value: unknown, room: number): string {
  if (specifier === "%c") return "";
  if (specifier === "%j" && typeof value === "string") return stringify(value);
  if (!"%d%i%f".includes(specifier) || typeof value === "bigint") return show(value, room);
  if (isObject(value) || typeof value === "symbol") return "NaN";
  if (specifier === "%d") return String(Number(value));
  return String(specifier === "%i" ? parseInt(show(value, room), 10) : parseFloat(show(value, room)));
}

/** A console call's arguments as one line, of which `room` characters will be kept. */
export function formatLine(args: unknown[], room = Infinity): string {
  if (args.length === 0) return "";
  let next = 1;
  let line = show(args[0], room);
  if (typeof args[0] === "string" && args.length > 1 && line.includes("%")) {
    line = line.replace(/%[sdifjoOc%]/g, (specifier) => {
      if (specifier === "%%") return "%";
      return next < args.length ? applyFormat(specifier, args[next++], room) : specifier;
    });
  }
  while (next < args.length) line += ` ${show(args[next++], room - line.length)}`;
  return line;
}
