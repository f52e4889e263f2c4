// Cuts JSON text into its children without parsing them, so that inputs travel as their author spelt
// them: a 64-bit integer keeps its digits, and a megabyte is not serialised again at every hop.

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** The index of the quote that ends the string opened at `start`. */
export function stringEnd(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

export class NestingError extends Error {
  /** The text of the child that nests too deeply, as far as it was read. */
  readonly child: string;

  constructor(child: string) {
    super("JSON nests too deeply");
    this.child = child;
  }
}

/**
 * The text of each element of an array, or of each `"key": value` of an object. It ends on any text,
 * but means something only for valid JSON. Throws when a child nests deeper than `maxDepth`.
 */
export function jsonChildren(text: string, maxDepth = Infinity): string[] {
  const children: string[] = [];
  let depth = 0;
  let start = 0;
  for (let at = 0; at < text.length; at++) {
    switch (text.charCodeAt(at)) {
      case QUOTE:
        at = stringEnd(text, at);
        break;
      case OPEN_ARRAY:
      case OPEN_OBJECT:
        if (depth > maxDepth) throw new NestingError(text.slice(start, at).trim());
        if (depth++ === 0) start = at + 1;
        break;
      case CLOSE_ARRAY:
      case CLOSE_OBJECT:
        if (--depth === 0) {
          const last = text.slice(start, at).trim();
          if (last) children.push(last);
          return children;
        }
        break;
      case COMMA:
        if (depth === 1) {
          children.push(text.slice(start, at).trim());
          start = at + 1;
        }
    }
  }
  return children;
}

/** Turns an object's children into the text of each value by key. As in `JSON.parse`, a repeated key's last value counts. */
export function jsonMembers(children: string[]): Map<string, string> {
  const members = new Map<string, string>();
  for (const child of children) {
    const keyEnd = stringEnd(child, 0) + 1;
    members.set(JSON.parse(child.slice(0, keyEnd)) as string, child.slice(child.indexOf(":", keyEnd) + 1).trimStart());
  }
  return members;
}
